#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>

#include "base/error.hpp"
#include "cli/commands.hpp"

namespace snug::cli {
namespace {

int run(int argc, char** argv) {
  CLI::App app("A memory allocator for GPUs and the host that holds little more than is used.",
               "snugalloc");
  app.set_version_flag("--version", SNUG_VERSION);
  app.require_subcommand(1);
  app.footer(
      "Settings come from SNUGALLOC_CONF (key:value,...); 'snugalloc info' lists them.\n"
      "Exit status: 0 done, 1 out of memory, 2 bad input or usage.");

  ReplayOptions options;
  CLI::App* replay =
      app.add_subcommand("replay", "Replay a trace, and compare live with held memory");
  replay->add_option("FILE", options.file, "CSV trace (action,id,size,stream), plain or gzipped")
      ->required();
  replay
      ->add_option("--backend", options.backend,
                   "auto (the default: a GPU, else host), cuda, hip, sycl, host or sim")
      ->type_name("NAME");
  replay
      ->add_option("--strategy", options.strategy,
                   "auto (the default: paged where the device can), paged, segments or buffers")
      ->type_name("NAME");
  replay->add_option("--capacity", options.capacity, "Memory available, such as 16GiB")
      ->type_name("SIZE");
  replay->add_option("--device", options.device, "Which device of the trace")->type_name("N");
  replay->add_flag("--json", options.json, "Print one JSON object");

  bool json = false;
  CLI::App* info = app.add_subcommand("info", "List backends, devices and settings");
  info->add_flag("--json", json, "Print one JSON object");

  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_done : exit_bad_input;
  }
  const int status = *info ? run_info(json) : run_replay(options);
  if (std::fflush(stdout) != 0) fail(Cause::invalid_argument, "cannot write to standard output");
  return status;
}

}  // namespace
}  // namespace snug::cli

int main(int argc, char** argv) {
  try {
    return snug::cli::run(argc, argv);
  } catch (const std::exception& error) {
    snug::report(error);
    return snug::cli::exit_bad_input;
  }
}
