// What branches and loops share: subgraphs that hand over tensors and sequences.
#pragma once

#include "graph/import/scope.hpp"

namespace netkiln::importer {

/// Whether a size depends on a symbol that was made after `marker`. Such a symbol is bound inside a subgraph that was
/// built since, and means nothing outside it.
bool is_newer(const Dim& size, const Dim& marker);

/// The tensors of the items: two for a sequence, which must be a Stack.
Values tensors_of(const Items& items);
/// The reverse: the same items, with these tensors.
Items with_tensors(Items items, const Values& tensors);

/// Makes a sequence a Stack. If it is empty, its elements look like those of `like`, which may be from a subgraph.
Item ready_to_hand_over(Builder& b, Item item, const Item& like, const Dim& marker);

/// Whether the first is an empty sequence, and only the second shows what its elements look like.
bool learns_from(const Item& item, const Item& like);

/// Where both are sequences, the first's elements may differ along all axes where the second's do. Says if that is new.
bool take_raggedness(Item& item, const Item& other);

struct Body {
  std::shared_ptr<const Graph> graph;
  Values captured;
  Items outputs;   ///< With the subgraph's values.
  Names warnings;  ///< To pass on if this body is kept, and not just a trial.
};

/// `likes` are for outputs that are empty sequences.
Body build_body(Scope& scope, const std::function<Items(Scope&)>& lower, const Items& likes, const Dim& marker);

}  // namespace netkiln::importer
