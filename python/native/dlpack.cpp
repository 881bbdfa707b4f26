// The export is written out because older releases of nanobind have no versioned form.
#include "dlpack.hpp"

#include <type_traits>

namespace snug::python {
namespace {

// The layouts of DLPack 1.0.
struct DlTensor {
  void* data;
  std::int32_t device_type;
  std::int32_t device_index;
  std::int32_t dimensions;
  std::uint8_t type_code;
  std::uint8_t type_bits;
  std::uint16_t type_lanes;
  std::int64_t* shape;
  std::int64_t* strides;
  std::uint64_t byte_offset;
};

struct DlLegacy {
  static constexpr const char* name = "dltensor";
  DlTensor tensor;
  void* context;
  void (*deleter)(DlLegacy*);
};

struct DlVersioned {
  static constexpr const char* name = "dltensor_versioned";
  static constexpr std::uint64_t is_copied = 2;
  std::uint32_t major = 1;
  std::uint32_t minor = 0;
  void* context;
  void (*deleter)(DlVersioned*);
  std::uint64_t flags;
  DlTensor tensor;
};

static_assert(sizeof(DlTensor) == 48 && sizeof(DlLegacy) == 64 && sizeof(DlVersioned) == 80);

// Holds no Python object, so the consumer needs no GIL to delete it.
template <typename Header>
struct Export {
  Header header{};
  Tensor tensor;
  std::vector<std::int64_t> strides;
};

std::vector<std::int64_t> row_major_strides(const std::vector<std::int64_t>& shape) {
  std::vector<std::int64_t> strides(shape.size(), 1);
  for (std::size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return strides;
}

// A consumer takes the tensor over by renaming the capsule.
template <typename Header>
void delete_unless_taken(PyObject* capsule) {
  if (PyCapsule_IsValid(capsule, Header::name) == 0) return;
  auto* header = static_cast<Header*>(PyCapsule_GetPointer(capsule, Header::name));
  header->deleter(header);
}

template <typename Header>
nanobind::object make_capsule(Tensor tensor) {
  auto owned = std::make_unique<Export<Header>>();
  owned->tensor = std::move(tensor);
  Tensor& kept = owned->tensor;
  owned->strides = row_major_strides(kept.shape);

  Header& header = owned->header;
  header.tensor = {.data = kept.memory->data(),
                   .device_type = kept.device.first,
                   .device_index = kept.device.second,
                   .dimensions = static_cast<std::int32_t>(kept.shape.size()),
                   .type_code = kept.type.first,
                   .type_bits = kept.type.second,
                   .type_lanes = 1,
                   .shape = kept.shape.data(),
                   .strides = owned->strides.data(),
                   .byte_offset = 0};
  header.deleter = [](Header* self) { delete static_cast<Export<Header>*>(self->context); };
  if constexpr (std::is_same_v<Header, DlVersioned>) {
    header.flags = kept.copied ? DlVersioned::is_copied : 0;
  }

  PyObject* capsule = PyCapsule_New(&header, Header::name, delete_unless_taken<Header>);
  if (capsule == nullptr) throw nanobind::python_error();
  header.context = owned.release();
  return nanobind::steal(capsule);
}

}  // namespace

nanobind::object to_capsule(Tensor tensor, bool versioned) {
  return versioned ? make_capsule<DlVersioned>(std::move(tensor))
                   : make_capsule<DlLegacy>(std::move(tensor));
}

}  // namespace snug::python
