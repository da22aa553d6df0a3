// Where Caffe's log goes: standard error, glog's own files, or a file that the caller names.
#include <unistd.h>

#include <ctime>
#include <fstream>

#include "binding/binding.hpp"

#ifdef GLOG_BEFORE_0_6
namespace google {
namespace glog_internal_namespace_ {
bool IsGoogleLoggingInitialized();  // Exported, but in no header.
}
using glog_internal_namespace_::IsGoogleLoggingInitialized;
}  // namespace google
#endif

namespace caffe::binding {
namespace {

/// "Immdd hh:mm:ss.uuuuuu thread ", which parsers of Caffe's logs expect. glog's ToString has the
/// year in some versions, and no microseconds in others.
std::string LinePrefix(google::LogSeverity severity) {
  timespec now;
  clock_gettime(CLOCK_REALTIME, &now);
  std::tm local;
  char clock[32], prefix[80];
  strftime(clock, sizeof clock, "%m%d %H:%M:%S", localtime_r(&now.tv_sec, &local));
  snprintf(prefix, sizeof prefix, "%c%s.%06ld %5d ", google::GetLogSeverityName(severity)[0], clock,
           now.tv_nsec / 1000, gettid());
  return prefix;
}

#ifdef GLOG_BEFORE_0_6
using SinkTime = const std::tm*;
#else
using SinkTime = const google::LogMessageTime&;
#endif

thread_local std::ofstream* thread_log = nullptr;

/// While any thread has a log file, all lines come here: to their thread's file, if it has one.
class Router : public google::LogSink {
 public:
  void Join() {
    if (users_++ > 0) return;
    to_stderr_ = std::exchange(FLAGS_logtostderr, false);
    also_to_stderr_ = std::exchange(FLAGS_alsologtostderr, false);
    threshold_ = std::exchange(FLAGS_stderrthreshold, google::GLOG_FATAL);
    for (auto severity : {google::GLOG_INFO, google::GLOG_WARNING, google::GLOG_ERROR}) {
      google::SetLogDestination(severity, "");
    }
    google::AddLogSink(this);
  }

  void Leave() {
    if (--users_ > 0) return;
    google::RemoveLogSink(this);
    FLAGS_logtostderr = to_stderr_;
    FLAGS_alsologtostderr = also_to_stderr_;
    FLAGS_stderrthreshold = threshold_;
  }

  void send(google::LogSeverity severity, const char*, const char* file, int line, SinkTime,
            const char* message, size_t length) override {
    // In one piece, so that other threads' lines do not cut into it.
    const std::string text = LinePrefix(severity) + file + ":" + std::to_string(line) + "] " +
                             std::string(message, length) + "\n";
    (thread_log ? *thread_log : std::cerr) << text << std::flush;
  }

 private:
  int users_ = 0, threshold_ = 0;  // Guarded by the GIL.
  bool to_stderr_ = true, also_to_stderr_ = false;
} router;

class LogFile {
 public:
  explicit LogFile(const Path& path) : path_(path) {}
  ~LogFile() { Close(); }

  void Open() {
    file_.open(path_, std::ios::app);
    REQUIRE(file_.good()) << "cannot write the log '" << path_.string() << "'";
    outer_ = std::exchange(thread_log, &file_);
    router.Join();
  }

  void Close() {
    if (!file_.is_open()) return;
    router.Leave();
    thread_log = outer_;
    file_.close();
  }

 private:
  Path path_;
  std::ofstream file_;
  std::ofstream* outer_ = nullptr;
};

}  // namespace

void BindLogging(py::module_& module) {
  // Uninitialised, glog writes to standard error whatever it is told.
  if (!google::IsGoogleLoggingInitialized()) google::InitGoogleLogging("caffe");
#ifndef GLOG_BEFORE_0_6
  FLAGS_log_year_in_prefix = false;  // For the tools too, which run after this import.
#endif
  const bool asked_for_stderr = std::exchange(FLAGS_logtostderr, true);

  module.def(
      "init_log",
      [=](std::optional<int> level, std::optional<bool> to_stderr) {
        if (level) FLAGS_minloglevel = *level;
        FLAGS_logtostderr = to_stderr.value_or(asked_for_stderr);
      },
      py::arg("level") = py::none(), py::arg("stderr") = py::none());
  module.def("log", [](const std::string& text) { LOG(INFO) << text; });
  py::class_<LogFile>(module, "log_to",
                      "with log_to(path): appends this thread's log to that file alone.")
      .def(py::init<Path>())
      .def("__enter__", &LogFile::Open)
      .def("__exit__", [](LogFile& file, py::args) { file.Close(); });
}

}  // namespace caffe::binding
