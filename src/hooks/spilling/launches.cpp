#include "hooks/spilling/launches.hpp"

#include <bit>

#include "hooks/calls/call.hpp"
#include "hooks/libraries.hpp"
#include "hooks/spilling/graph_words.hpp"

namespace snug::hooks {
namespace {

// Where an entry point has the addresses that it uses.
enum class Form : std::uint8_t { kernel, cooperative, configured, graph, on_device, other };

constexpr auto forms = [] {
  std::array<Form, names.size()> found{};
  std::ranges::transform(names, found.begin(), [](std::string_view name) {
    if (name.starts_with("cuLaunchKernelEx")) return Form::configured;
    if (name.starts_with("cuLaunchKernel")) return Form::kernel;
    if (name == "cuLaunchCooperativeKernel" || name == "cuLaunchCooperativeKernel_ptsz")
      return Form::cooperative;
    if (name.starts_with("cuGraphLaunch")) return Form::graph;
    const bool fills = name.starts_with("cuMemset") && !name.starts_with("cuMemsetD2D");
    return fills || name.starts_with("cuMemcpyDtoD") ? Form::on_device : Form::other;
  });
  return found;
}();

// A shorter copy or fill takes less time in place than any move.
constexpr std::size_t worth_a_move = mib;

std::atomic<bool> has_own_context = false;
std::atomic<bool> has_network = false;

struct Readers {
  KernelWords kernels;
  GraphWords graphs{kernels};
};

// Never destroyed, since static destructors launch kernels too.
Readers& readers() {
  static auto* const all = new Readers();
  return *all;
}

const char* obstacle_to_moves() {
  if (snug_hooks_table.bypassed || snug_hooks_table.has_unknown_work) {
    return "the program uses a call of the driver that this release does not know";
  }
  if (has_own_context) return "the program has made a CUDA context of its own";
  if (!readers().kernels.is_available()) return "moving them needs a driver for CUDA 12.4 or later";
  if (has_network) return "MPI, UCX or libfabric may hand them to others";
  return nullptr;
}

void look_for_networks() {
  if (any_network_was_loaded()) has_network = true;
}

std::uint32_t kernel_number(Word kernel, std::uint64_t blocks) {
  constexpr std::uint64_t golden_ratio = 0x9e3779b97f4a7c15;
  return static_cast<std::uint32_t>((((kernel << 6) + std::bit_width(blocks)) * golden_ratio) >>
                                    32);
}

void announce_work(spilling::Spilling::Pass& pass, Entry entry, const WorkWords& words) {
  const auto list = [&](std::size_t index) {
    return static_cast<void**>(to_pointer(words.at(index)));
  };
  const auto announce_kernel = [&](const KernelCall& call, const std::array<unsigned, 3>& grid) {
    std::vector<Address> found;
    found.reserve(64);
    readers().kernels.read(call, found);
    const std::uint64_t blocks = std::uint64_t{grid[0]} * grid[1] * grid[2];
    pass.announce({Launch::Kind::kernel, kernel_number(to_address(call.kernel), blocks), found});
  };
  const auto narrow = [&](std::size_t index) { return static_cast<unsigned>(words.at(index)); };
  const Form form = forms.at(index_of(entry));
  if (form == Form::kernel || form == Form::cooperative) {
    announce_kernel({to_pointer(words[0]), list(9), form == Form::kernel ? list(10) : nullptr},
                    {narrow(1), narrow(2), narrow(3)});
  } else if (form == Form::configured && words[0] != 0) {
    // The configuration starts with the grid.
    announce_kernel({to_pointer(words[1]), list(2), list(3)},
                    *static_cast<const std::array<unsigned, 3>*>(to_pointer(words[0])));
  } else if (form == Form::graph) {
    if (const GraphWords::Words known = readers().graphs.of(to_pointer(words[0])))
      pass.announce({Launch::Kind::graph, kernel_number(words[0], 0), *known});
  } else {
    const bool as_kernel = form == Form::on_device && words[2] >= worth_a_move;
    pass.announce({as_kernel ? Launch::Kind::kernel : Launch::Kind::transfer,
                   kernel_number(index_of(entry), as_kernel ? words[2] : 0),
                   std::span(words).first(2)});
  }
}

}  // namespace

Result queue_while_spilling(Instance& allocator, Entry entry, const WorkWords& words,
                            Result (*queue)(const WorkWords&)) noexcept {
  spilling::Spilling& spilling = allocator.spilling;
  DriverView* view = DriverView::of(Api::cuda);
  try {
    spilling::Spilling::Pass pass(spilling);
    if (view == nullptr) return queue(words);
    if (!spilling.sees_launches()) watch_launches(allocator);
    if (spilling.count_launch() && !view->captures.any()) announce_work(pass, entry, words);
    return queue(words);
  } catch (const std::exception& error) {
    return view != nullptr ? Call{*view, entry}.refuse(error) : unknown_error;
  }
}

void watch_launches(Instance& allocator) {
  if (&allocator != spilling_instance()) return;
  readers();  // Not under a heap's lock, since it calls the loader.
  look_for_networks();
  allocator.spilling.look_with(look_for_networks);
  allocator.spilling.watch(obstacle_to_moves);
}

void note_own_context() {
  has_own_context = true;
}

void note_graph(Word executable, Word graph) noexcept {
  const Instance* allocator = spilling_instance();
  if (allocator == nullptr) return;
  report_on_failure([&] {
    GraphWords& graphs = readers().graphs;
    graph != 0 ? graphs.learn(to_pointer(executable), to_pointer(graph), allocator->book)
               : graphs.forget(to_pointer(executable));
  });
}

}  // namespace snug::hooks
