// Linked into each of upstream's tools, whose main is compiled under the name ToolMain.
#include <glog/logging.h>

#include <cstdio>
#include <exception>

int ToolMain(int argc, char** argv);

extern "C" int run_tool(int argc, char** argv) {
  const char* name = argv[0];
  // Importing caffe has set logging up for Python; the tool does so its own way.
  google::ShutdownGoogleLogging();
  FLAGS_logtostderr = getenv("GLOG_logtostderr") && getenv("GLOG_logtostderr")[0] != '0';
  int status = 1;
  try {
    status = ToolMain(argc, argv);
  } catch (const std::exception& error) {
    fprintf(stderr, "%s: error: %s\n", name, error.what());
  }
  google::FlushLogFiles(google::GLOG_INFO);
  return status;
}
