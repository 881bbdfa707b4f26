#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <string_view>

#include "base/error.hpp"
#include "cli/commands.hpp"

namespace snug::cli {
namespace {

// How many of the arguments are snugalloc's own. What follows `run` and its options is the
// program's, and must reach it untouched by the parser.
int count_own(int argc, char** argv) {
  if (argc < 2 || argv[1] != std::string_view("run")) return argc;
  int own = 2;
  while (own < argc && argv[own][0] == '-' && argv[own] != std::string_view("--")) ++own;
  return own;
}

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

  bool summary = false;
  CLI::App* program = app.add_subcommand(
      "run", "Run a Python program on snugalloc: snugalloc run [--summary] -- COMMAND...");
  program->add_flag("--summary", summary, "Print each process's memory figures when it ends");
  program->footer("The exit status is the command's.");

  const int own = count_own(argc, argv);
  try {
    app.parse(own, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_done : exit_bad_input;
  }
  if (*program) {
    const bool separated = own < argc && argv[own] == std::string_view("--");
    run_program(argv + own + (separated ? 1 : 0), summary);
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
