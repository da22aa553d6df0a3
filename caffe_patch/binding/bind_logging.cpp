// Where Caffe's log goes: standard error, glog's own files, or a file that the caller names.
#include <fstream>

#include "binding/binding.hpp"

namespace caffe::binding {
namespace {

/// Takes the whole process's log while it is open. Sinks nest: the innermost has the log.
class LogFile : public google::LogSink {
 public:
  explicit LogFile(const Path& path) : path_(path) {}
  ~LogFile() override { Close(); }

  void Open() {
    file_.open(path_, std::ios::app);
    REQUIRE(file_.good()) << "cannot write the log '" << path_.string() << "'";
    to_stderr_ = std::exchange(FLAGS_logtostderr, false);
    also_to_stderr_ = std::exchange(FLAGS_alsologtostderr, false);
    threshold_ = std::exchange(FLAGS_stderrthreshold, google::GLOG_FATAL);
    outer_ = std::exchange(innermost_, this);
    if (outer_) google::RemoveLogSink(outer_);
    for (auto severity : {google::GLOG_INFO, google::GLOG_WARNING, google::GLOG_ERROR}) {
      google::SetLogDestination(severity, "");
    }
    google::AddLogSink(this);
  }

  void Close() {
    if (!file_.is_open()) return;
    google::RemoveLogSink(this);
    innermost_ = outer_;
    if (outer_) google::AddLogSink(outer_);
    FLAGS_logtostderr = to_stderr_;
    FLAGS_alsologtostderr = also_to_stderr_;
    FLAGS_stderrthreshold = threshold_;
    file_.close();
  }

  void send(google::LogSeverity severity, const char*, const char* file, int line,
            const google::LogMessageTime& time, const char* message, size_t length) override {
    file_ << ToString(severity, file, line, time, message, length) << std::endl;
  }

 private:
  static inline LogFile* innermost_ = nullptr;
  LogFile* outer_ = nullptr;
  Path path_;
  std::ofstream file_;
  bool to_stderr_ = true, also_to_stderr_ = false;
  int threshold_ = 0;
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
                      "with log_to(path): appends Caffe's log to that file alone.")
      .def(py::init<Path>())
      .def("__enter__", &LogFile::Open)
      .def("__exit__", [](LogFile& file, py::args) { file.Close(); });
}

}  // namespace caffe::binding
