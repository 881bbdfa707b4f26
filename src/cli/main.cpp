#include <CLI/CLI.hpp>
#include <cstdio>
#include <exception>
#include <new>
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
  const auto before_separator = [&] { return own < argc && argv[own] != std::string_view("--"); };
  while (before_separator() && argv[own][0] == '-') {
    if (argv[own++] == std::string_view("--record") && before_separator()) ++own;
  }
  return own;
}

CLI::App* add_trace_command(CLI::App& app, const char* name, const char* summary,
                            const std::string& details, TraceOptions& source) {
  CLI::App* command = app.add_subcommand(name, summary);
  command
      ->add_option("FILE", source.file,
                   "The trace, in one of the formats below, or - for standard input")
      ->required();
  command
      ->add_option("--device", source.device,
                   "Which device of the file, such as 1 or cpu; by default the busiest")
      ->type_name("N");
  command->footer(details +
                  "\n\nFILE may be gzipped, and is recognised by its content:\n"
                  "  PyTorch snapshot  torch.cuda.memory._record_memory_history(), then\n"
                  "                    torch.cuda.memory._dump_snapshot(FILE)\n"
                  "  PyTorch profile   torch.profiler.profile(profile_memory=True), as JSON\n"
                  "  recording         snugalloc run --record FILE -- python train.py\n"
                  "  RMM log           Thread,Time,Action,Pointer,Size,Stream\n"
                  "  buffer list       id,lower,upper,size\n"
                  "  CSV trace         action,id,size,stream");
  return command;
}

CLI::App* add_top_command(CLI::App& app, TopOptions& options) {
  CLI::App* top = app.add_subcommand("top", "Watch who holds each device's memory");
  top->add_option("--interval", options.interval, "Between updates, such as 0.1s; by default 1s")
      ->type_name("TIME");
  top->add_flag("--json", options.json, "Print one JSON object, and exit");
  top->add_flag("--prometheus", options.prometheus, "Print metrics for Prometheus, and exit");
  top->footer(
      "Shows your processes that are on snugalloc, and others by NVIDIA's driver's figures.\n"
      "q quits, d hides the details, and the arrows scroll. Into a pipe it prints once.");
  return top;
}

CLI::App* add_check_command(CLI::App& app, CheckOptions& options, bool& json) {
  CLI::App* command = app.add_subcommand("check", "Test this machine, and say what is safe to use");
  command
      ->add_option("--backend", options.backend,
                   "auto (the default: a GPU), cuda, hip, sycl or host")
      ->type_name("NAME");
  command->add_option("--device", options.device, "Only this device, and no pairs; by default all")
      ->check(CLI::Range(0, 1023).description(""))
      ->type_name("N");
  command->add_flag("--json", json, "Print one JSON object");
  command->footer(
      "Takes under a minute and little memory, so it can run beside other jobs.\n"
      "Exit status: 0 all good, 1 a check failed, 2 bad usage, 3 some or all could not be "
      "checked.");
  return command;
}

CLI::App* add_job_command(CLI::App& app, const char* name, const char* summary, int& pid) {
  CLI::App* command = app.add_subcommand(name, summary);
  // The parser would take a leading zero for octal, and so ask another process.
  const auto decimal = [](std::string& text) {
    text.erase(0, text.find_first_not_of('0'));
    const bool valid = !text.empty() && text.find_first_not_of("0123456789") == std::string::npos;
    return std::string(valid ? "" : "a process id is a number above zero");
  };
  command->add_option("PID", pid, "The process, as 'snugalloc top' lists it")
      ->required()
      ->transform(CLI::Validator(decimal, ""));
  return command;
}

int record_job(int pid, const std::optional<std::string>& file, bool stop) {
  if (file.has_value() == stop)
    fail(Cause::invalid_argument, "'record' needs either a FILE to start, or --stop");
  return file ? run_start_recording(pid, *file) : run_stop_recording(pid);
}

int run(int argc, char** argv) {
  CLI::App app("A memory allocator for GPUs and the host that holds little more than is used.",
               "snugalloc");
  app.set_version_flag("--version", SNUG_VERSION);
  app.require_subcommand(1);
  app.footer(
      "Settings come from SNUGALLOC_CONF (key:value,...); 'snugalloc info' lists them.\n"
      "Exit status: 0 done, 1 out of memory, 2 bad input or usage.");

  TraceOptions source;
  bool json = false;
  ReplayOptions options;
  CLI::App* replay = add_trace_command(
      app, "replay", "Replay a trace, and compare live with held memory",
      "Makes the trace's calls with no kernels. --backend sim needs no GPU and no memory.\n"
      "Example: snugalloc replay job.pickle --backend sim --capacity 24GiB",
      source);
  replay
      ->add_option("--backend", options.backend,
                   "auto (the default: a GPU, else host), cuda, hip, sycl, host or sim")
      ->type_name("NAME");
  replay
      ->add_option(
          "--strategy", options.strategy,
          "auto (the default: paged where the device can), paged, segments, buffers, or expandable "
          "for a model of PyTorch's expandable segments")
      ->type_name("NAME");
  replay->add_option("--capacity", options.capacity, "Memory available, such as 16GiB")
      ->type_name("SIZE");
  replay
      ->add_option("--spill", options.spill,
                   "Host memory for what does not fit, such as 8GiB, auto or off")
      ->type_name("SIZE");
  replay->add_flag("--json", json, "Print one JSON object");

  CLI::App* fit = add_trace_command(
      app, "fit", "Find the least memory in which a trace completes",
      "Needs no GPU. segments stands for PyTorch, and expandable for its expandable segments.\n"
      "If the job ran out of memory, this says why.\n"
      "Example: snugalloc fit job.pickle",
      source);
  fit->add_option("--strategy", options.strategy,
                  "paged, segments, expandable or buffers; by default all")
      ->type_name("NAME");
  fit->add_flag("--json", json, "Print one JSON object");

  std::string output;
  CLI::App* page = add_trace_command(
      app, "report", "Write a page that shows what filled the memory, and why",
      "Needs no GPU. The page is one file and works offline. It shows live and held memory\n"
      "over time, what was live at the peak, where the rest went and what keeps growing.\n"
      "If the job ran out of memory, it says why, and whether snugalloc would have fitted it.\n"
      "Example: snugalloc report job.pickle -o job.html",
      source);
  page->add_option("-o,--output", output, "The page to write, or - for standard output")
      ->type_name("OUT.html")
      ->required();

  CLI::App* info = app.add_subcommand("info", "List backends, devices and settings");
  info->add_flag("--json", json, "Print one JSON object");

  CheckOptions checking;
  const CLI::App* self_test = add_check_command(app, checking, json);

  RunOptions running;
  CLI::App* program = app.add_subcommand(
      "run", "Run a program on snugalloc: snugalloc run [OPTIONS] -- COMMAND...");
  program->add_flag("--summary", running.summary,
                    "Print each process's memory figures when it ends");
  program
      ->add_option("--record", running.record,
                   "Record the allocations for replay; %p is the process id")
      ->type_name("FILE");
  program->add_flag("--stacks", running.stacks,
                    "Name the line that made each buffer, in recordings, top and errors");
  program->add_flag("--all", running.all, "Serve cudaMalloc and hipMalloc too");
  program->add_flag("--spill", running.spill,
                    "Use host memory, slowly, for what does not fit the device; implies --all");
  program->add_flag("--no-preload", running.no_preload,
                    "No driver hooks: serve only PyTorch, CuPy and Numba");
  program->footer("The exit status is the command's.");

  TopOptions watching;
  const CLI::App* top = add_top_command(app, watching);

  int pid = 0;
  const CLI::App* trim =
      add_job_command(app, "trim", "Make a running job give back its cached memory", pid);
  CLI::App* record =
      add_job_command(app, "record", "Start or stop a recording of a running job", pid);
  std::optional<std::string> recording;
  bool stop = false;
  record->add_option("FILE", recording, "The recording to start; %p is the process id");
  record->add_flag("--stop", stop, "End the recording");

  const int own = count_own(argc, argv);
  try {
    app.parse(own, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? exit_done : exit_bad_input;
  }
  if (*program) {
    const bool separated = own < argc && argv[own] == std::string_view("--");
    run_program(argv + own + (separated ? 1 : 0), running);
  }
  int status = exit_done;
  if (*replay) status = run_replay(source, options, json);
  if (*fit) status = run_fit(source, options.strategy, json);
  if (*page) status = run_report(source, output);
  if (*info) status = run_info(json);
  if (*self_test) status = run_check(checking, json);
  if (*top) status = run_top(watching);
  if (*trim) status = run_trim(pid);
  if (*record) status = record_job(pid, recording, stop);
  if (std::fflush(stdout) != 0) fail(Cause::invalid_argument, "cannot write to standard output");
  return status;
}

}  // namespace
}  // namespace snug::cli

int main(int argc, char** argv) {
  try {
    return snug::cli::run(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs(
        "snugalloc: this process has run out of host memory. A trace is held there whole, so give "
        "the process more (see 'ulimit -v'), or record fewer steps.\n",
        stderr);
    return snug::cli::exit_bad_input;
  } catch (const std::exception& error) {
    snug::report(error);
    return snug::cli::exit_bad_input;
  }
}
