netkiln_layer(netkiln_ir ir fmt::fmt)
netkiln_layer(netkiln_eval eval netkiln_ir)
netkiln_layer(netkiln_build build netkiln_eval)
netkiln_layer(netkiln_passes passes netkiln_build)
