#include "trace/report/page.hpp"

#include <algorithm>
#include <span>

#include "trace/report/chart_data.hpp"
#include "trace/report/frame_table.hpp"

namespace snug::reporting {
namespace {

template <typename Items, typename Convert>
ScriptJson list_of(const Items& items, const Convert& convert, std::size_t most = unlimited) {
  ScriptJson list = ScriptJson::array();
  for (std::size_t i = 0; i < std::min(most, items.size()); ++i) list.push(convert(items[i]));
  return list;
}

ScriptJson tally_data(const Tally& tally) {
  return ScriptJson::object({{"bytes", tally.bytes}, {"buffers", tally.buffers}});
}

ScriptJson spill_data(const SpillFigures& figures) {
  return ScriptJson::object({{"peak", figures.peak},
                             {"moves", figures.moves},
                             {"movedIn", figures.moved.in},
                             {"movedOut", figures.moved.out}});
}

template <typename Row, typename Convert>
ScriptJson ranking_data(const Ranking<Row>& ranking, const Convert& convert) {
  return ScriptJson::object(
      {{"rows", list_of(ranking.rows, convert)}, {"others", tally_data(ranking.others)}});
}

// What the page's scripts read.
class PageData {
 public:
  PageData(const Trace& trace, const Report& report)
      : trace_(trace), report_(report), frames_(trace.stacks) {}

  // The members are made in order: the text of stacks goes first to the part that matters most.
  ScriptJson all(std::string_view name) {
    const auto strategy_data = [&](const StrategyReport& each) { return strategy(each); };
    return ScriptJson::object(
        {{"source", source(name)},
         {"verdict", verdict()},
         {"growth", growth()},
         {"atFailure", report_.at_failure ? census(*report_.at_failure) : ScriptJson()},
         {"atPeak", census(report_.at_peak)},
         {"isState", trace_.state.has_value()},
         {"fitted", report_.fitted},
         {"strategies", list_of(report_.strategies, strategy_data)},
         {"recorded", holding(report_.recorded)},
         {"spilling", spilling()},
         {"chart", chart_data(trace_, report_)},
         {"frames", frames_.table()}});
  }

 private:
  [[nodiscard]] ScriptJson source(std::string_view name) const {
    constexpr std::size_t most_listed = 20;
    const auto device = [](const DeviceActivity& each) {
      return ScriptJson::object(
          {{"name", clipped(each.device.name())}, {"allocations", each.allocations}});
    };
    const auto warning = [](const std::string& text) { return clipped(text, 500); };
    return ScriptJson::object({{"name", clipped(name)},
                               {"version", SNUG_VERSION},
                               {"format", trace_.format_name},
                               {"stackAdvice", how_to_get_stacks(trace_)},
                               {"device", clipped(trace_.device.name())},
                               {"busiest", trace_.device_is_default},
                               {"devices", list_of(trace_.devices, device, most_listed)},
                               {"deviceCount", trace_.devices.size()},
                               {"allocations", trace_.allocations},
                               {"liveBefore", trace_.live_before},
                               {"warnings", list_of(trace_.warnings, warning, most_listed)},
                               {"warningCount", trace_.warnings.size()}});
  }

  ScriptJson verdict() {
    if (!report_.verdict) return {};
    const Verdict& verdict = *report_.verdict;
    const FailedRequest& failure = verdict.failure;
    return ScriptJson::object({{"headline", verdict.headline},
                               {"explanation", verdict.explanation},
                               {"room", failure.device_free ? verdict.room : std::nullopt},
                               {"at", position_of(trace_, failure.after)},
                               {"bytes", failure.request.size},
                               {"unseen", failure.unseen},
                               {"origin", origin(report_.failed_origin)},
                               {"stack", frames_.stack(trace_.sites[failure.request.site].stack)}});
  }

  [[nodiscard]] ScriptJson pool_name(std::size_t pool) const {
    if (pool == 0) return {};
    const std::string& tag = trace_.pools[pool].tag;
    return clipped(tag.empty() ? "pool " + std::to_string(pool) : tag, 100);
  }

  ScriptJson origin(const Origin& origin) {
    return ScriptJson::object({{"frame", frames_.frame(origin.frame)},
                               {"callee", frames_.frame(origin.callee)},
                               {"pool", pool_name(origin.pool)},
                               {"before", origin.before},
                               {"sizeBits", origin.size_bits}});
  }

  ScriptJson share(const OriginShare& share) {
    const auto part = [&](const Share& each) {
      const ScriptJson tally = tally_data(each.tally);
      if (share.origin.frame == no_frame) {
        return ScriptJson::object({{"size", each.key}, {"tally", tally}});
      }
      return ScriptJson::object(
          {{"stack", frames_.stack(static_cast<StackId>(each.key))}, {"tally", tally}});
    };
    return ScriptJson::object({{"origin", origin(share.origin)},
                               {"tally", tally_data(share.tally)},
                               {"parts", ranking_data(share.parts, part)}});
  }

  ScriptJson census(const Census& census) {
    const auto row = [&](const OriginShare& each) { return share(each); };
    const auto pool = [&](const Share& each) {
      return ScriptJson::object({{"name", pool_name(each.key)}, {"tally", tally_data(each.tally)}});
    };
    return ScriptJson::object({{"at", position_of(trace_, census.after)},
                               {"total", tally_data(census.total)},
                               {"before", tally_data(census.before)},
                               {"origins", ranking_data(census.origins, row)},
                               {"pools", ranking_data(census.pools, pool)}});
  }

  ScriptJson growth() {
    const Growth& growth = report_.growth;
    const auto leak = [&](const Leak& each) {
      return ScriptJson::object({{"share", each.share ? share(*each.share) : ScriptJson()},
                                 {"rate", each.rate},
                                 {"grown", each.grown},
                                 {"floors", list_of(each.floors, std::identity())}});
    };
    return ScriptJson::object({{"basis", name_of(growth.basis)},
                               {"steps", growth.steps},
                               {"leastSteps", least_steps_for_growth},
                               {"leaks", list_of(growth.leaks, leak)},
                               {"found", growth.found},
                               {"rate", growth.rate}});
  }

  [[nodiscard]] ScriptJson holding(const std::optional<Holding>& holding) const {
    if (!holding) return {};
    ScriptJson overhead;
    if (const std::optional<Overhead>& parts = holding->overhead) {
      overhead = ScriptJson::object({{"rounding", parts->rounding},
                                     {"pending", parts->pending},
                                     {"holes", parts->holes},
                                     {"pooled", parts->pooled},
                                     {"idle", parts->idle}});
    }
    return ScriptJson::object({{"held", curve_data(trace_, holding->held)},
                               {"at", position_of(trace_, holding->after)},
                               {"live", holding->live},
                               {"overhead", overhead}});
  }

  [[nodiscard]] ScriptJson strategy(const StrategyReport& each) const {
    return ScriptJson::object({{"name", name_of(each.fit.strategy)},
                               {"title", title_of(each.fit.strategy)},
                               {"least", each.least()},
                               {"peak", each.peak()},
                               {"holding", holding(each.holding)}});
  }

  [[nodiscard]] ScriptJson spilling() const {
    if (!report_.spilling) return {};
    const SpillHistory& history = *report_.spilling;
    const auto period = [](const SpillPeriod& each) {
      return ScriptJson::object(
          {{"first", each.first}, {"last", each.last}, {"figures", spill_data(each.figures)}});
    };
    return ScriptJson::object({{"spilled", curve_data(trace_, history.spilled)},
                               {"peakHeld", trace_.peak_held()},
                               {"whole", spill_data(history.whole)},
                               {"bySteps", history.by_steps},
                               {"periods", list_of(history.periods, period)}});
  }

  const Trace& trace_;
  const Report& report_;
  FrameTable frames_;
};

}  // namespace

std::string render_page(const Trace& trace, const Report& report, std::string_view name) {
  constexpr std::string_view mark = "{{data}}";
  std::string page(page_template());
  return page.replace(page.find(mark), mark.size(), PageData(trace, report).all(name).text());
}

}  // namespace snug::reporting
