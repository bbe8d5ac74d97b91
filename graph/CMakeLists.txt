netkiln_layer(netkiln_ir ir)
netkiln_layer(netkiln_eval eval netkiln_ir)
netkiln_layer(netkiln_build build netkiln_eval)
netkiln_layer(netkiln_passes passes netkiln_build)

netkiln_layer(netkiln_import import netkiln_build)
target_link_libraries(netkiln_import PRIVATE onnx tflite)
