// Changing bytes mostly breaks a message's length, and such a file never gets past the parser. This changes fields.

#include <onnx/onnx_pb.h>

#include <cstring>

#include "tests/fuzz/choices.hpp"

namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

/// A field of a message, or one element of a repeated field.
struct Place {
  Message* message;
  const FieldDescriptor* field;
  int index;
};

class Mutator : netkiln::Choices {
 public:
  Mutator(Message& root, unsigned seed) : Choices(seed) { collect(root); }

  void mutate() {
    // Most other changes end in a refusal before any operator is lowered.
    if (!numbers_.empty() && below(2) == 0) return fill(any(numbers_));
    Place place = any(places_);
    const auto* access = place.message->GetReflection();
    const size_t action = below(8);
    if (action == 0 && place.field->is_repeated()) return access->RemoveLast(place.message, place.field);
    if (action == 0) return access->ClearField(place.message, place.field);
    if (action == 1) {
      const auto* type = place.message->GetDescriptor();
      place.field = type->field(static_cast<int>(below(type->field_count())));
    }
    if (action <= 2) place.index = -1;
    fill(place);
  }

 private:
  void collect(Message& message) {
    const auto* access = message.GetReflection();
    std::vector<const FieldDescriptor*> fields;
    access->ListFields(message, &fields);
    messages_.push_back(&message);
    for (const auto* field : fields) {
      const bool repeated = field->is_repeated();
      for (int k = 0; k < (repeated ? access->FieldSize(message, field) : 1); ++k) {
        places_.push_back({&message, field, k});
        if (field->cpp_type() == FieldDescriptor::CPPTYPE_INT64 || field->name() == "raw_data")
          numbers_.push_back(places_.back());
        if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
          texts_.push_back(repeated ? access->GetRepeatedString(message, field, k) : access->GetString(message, field));
        } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE) {
          collect(*(repeated ? access->MutableRepeatedMessage(&message, field, k)
                             : access->MutableMessage(&message, field)));
        }
      }
    }
  }

  /// Another string of the model, so that names meet, or a change to this one. Raw data keeps its length.
  std::string text(std::string old) {
    if (below(3) == 0) return any(texts_);
    if (old.size() >= sizeof(int64_t) && below(2) == 0) {
      const int64_t value = integer();
      std::memcpy(&old[below(old.size() / sizeof(value)) * sizeof(value)], &value, sizeof(value));
      return old;
    }
    return mutated(old);
  }

  /// A negative index adds an element.
  void fill(const Place& place) {
    using Access = google::protobuf::Reflection;
    const auto [message, field, index] = place;
    const Access* access = message->GetReflection();
    const auto put = [&](auto set, auto add, auto set_element, const auto& value) {
      if (!field->is_repeated()) return (access->*set)(message, field, value);
      if (index < 0) return (access->*add)(message, field, value);
      (access->*set_element)(message, field, index, value);
    };
    switch (field->cpp_type()) {
      case FieldDescriptor::CPPTYPE_INT32:
        return put(&Access::SetInt32, &Access::AddInt32, &Access::SetRepeatedInt32, static_cast<int32_t>(below(14)));
      case FieldDescriptor::CPPTYPE_INT64:
        return put(&Access::SetInt64, &Access::AddInt64, &Access::SetRepeatedInt64, integer());
      case FieldDescriptor::CPPTYPE_FLOAT:
        return put(&Access::SetFloat, &Access::AddFloat, &Access::SetRepeatedFloat, real());
      case FieldDescriptor::CPPTYPE_ENUM:
        return access->SetEnumValue(message, field, static_cast<int>(below(field->enum_type()->value_count())));
      case FieldDescriptor::CPPTYPE_STRING:
        if (!field->is_repeated()) return access->SetString(message, field, text(access->GetString(*message, field)));
        if (index < 0) return access->AddString(message, field, text(""));
        return access->SetRepeatedString(message, field, index,
                                         text(access->GetRepeatedString(*message, field, index)));
      case FieldDescriptor::CPPTYPE_MESSAGE: return add_message(*message, field);
      default: return;
    }
  }

  /// A copy of another message of its type, if the model has one.
  void add_message(Message& parent, const FieldDescriptor* field) {
    std::erase_if(messages_, [&](const Message* other) { return other->GetDescriptor() != field->message_type(); });
    const std::string bytes = messages_.empty() ? "" : any(messages_)->SerializeAsString();
    const auto* access = parent.GetReflection();
    Message* added = field->is_repeated() ? access->AddMessage(&parent, field) : access->MutableMessage(&parent, field);
    std::ignore = added->ParseFromString(bytes);
  }

  std::vector<Place> places_, numbers_;
  std::vector<const Message*> messages_;
  std::vector<std::string> texts_{""};
};

}  // namespace

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  onnx::ModelProto model;
  // The parser needs its share of damaged files, too.
  if (seed % 8 == 0 || !model.ParseFromArray(data, static_cast<int>(size)) || !model.has_graph()) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  Mutator(model, seed).mutate();
  return model.SerializeToArray(data, static_cast<int>(max_size)) ? model.ByteSizeLong() : size;
}
