#include "features/recording/dumps.hpp"

#include <unistd.h>

#include "base/printable.hpp"
#include "base/uncancellable.hpp"
#include "features/recording/file.hpp"
#include "features/recording/heap_records.hpp"
#include "features/recording/paths.hpp"
#include "heap/walks.hpp"

namespace snug::recording {
namespace {

// A whole file in memory, so that no heap is locked while it is written.
class Image {
 public:
  explicit Image(std::string opening) : bytes_(std::move(opening)) { begin_chunk(); }

  template <typename Fill>
  void add(const Fill& fill) {
    if (bytes_.size() - chunk_ > max_chunk_size / 2) {
      end_chunk();
      begin_chunk();
    }
    Encoder encoder(record_.data(), last_address_);
    fill(encoder);
    bytes_.append(record_.data(), encoder.end());
  }

  std::string_view finish() {
    add([](Encoder& encoder) { encoder.record(Type::end); });
    end_chunk();
    return bytes_;
  }

 private:
  void begin_chunk() {
    chunk_ = bytes_.size();
    bytes_.resize(chunk_ + chunk_header_size);
  }
  void end_chunk() {
    seal_chunk(&bytes_[chunk_], bytes_.size() - chunk_ - chunk_header_size, chunk_);
  }

  std::string bytes_;
  std::size_t chunk_ = 0;  // Where the last one starts.
  std::array<char, Encoder::room_needed> record_{};
  std::uint64_t last_address_ = 0;
};

}  // namespace

void Dumps::start(std::string_view pattern) {
  pattern_ = absolute_pattern(pattern);
  check_path(path_of(pattern_));
  runtime_.reclaimer().dump_state = std::bind_front(&Dumps::dump, this);
}

std::string Dumps::dump(HeapLock& heap, const Request& request, std::size_t device_free) {
  std::string path;
  try {
    Image image(opening(version_for(runtime_.settings.spill.has_value()),
                        std::chrono::system_clock::now(), runtime_.backend->name()));
    HeapRecords<Image> records(heap, image);
    records.begin(HeapSurvey(heap));
    const Overhead parts = overhead_of(*heap);
    records.add(Type::state, parts.rounding, parts.pending, parts.holes, parts.pooled, parts.idle);
    // A wake is one request, for all its pools.
    Request whole = request;
    whole.size = saturated_sum(whole.size, heap->arenas.waking());
    records.add_failure(whole, device_free);
    heap.without_lock([&] { path = save(image.finish()); });
  } catch (const std::exception& error) {
    return fmt::format(" The heap's state was not saved: {}.", printable(error.what()));
  }
  return fmt::format(" The heap's state is in '{}', for 'snugalloc report'.", printable(path));
}

std::string Dumps::save(std::string_view bytes) {
  const Uncancellable guard;
  const std::scoped_lock lock(mutex_);
  if (std::exchange(written_by_, getpid()) != getpid()) path_ = path_of(pattern_);
  check_path(path_);
  File file(path_, Earlier::replace);
  path_ = file.path();
  file.write(bytes);
  file.close();
  return path_;
}

}  // namespace snug::recording
