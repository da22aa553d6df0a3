// Where Caffe's log goes: standard error, glog's own files, or a file that the caller names.
#include <fstream>

#include "binding/binding.hpp"

namespace caffe::binding {
namespace {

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

  void send(google::LogSeverity severity, const char*, const char* file, int line,
            const google::LogMessageTime& time, const char* message, size_t length) override {
    (thread_log ? *thread_log : std::cerr)
        << ToString(severity, file, line, time, message, length) << std::endl;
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
