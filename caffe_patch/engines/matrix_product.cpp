#include "engines/matrix_product.hpp"

#include "caffe/util/cpu_loops.hpp"
#include "engines/hooks.hpp"

namespace caffe {
namespace engines {
namespace {

void Sgemm(const MatrixProduct::Shape& s, float alpha, const float* a, const float* b, float* c) {
  CHECK_EQ(dnnl_sgemm(s.transpose_a ? 'T' : 'N', s.transpose_b ? 'T' : 'N', s.m, s.n, s.k, alpha, a,
                      s.transpose_a ? s.m : s.k, b, s.transpose_b ? s.k : s.n, s.beta, c, s.n),
           dnnl_success);
}

Primitive Matmul(const MatrixProduct::Shape& s) {
  using Tag = dnnl::memory::format_tag;
  const dnnl::memory::desc a({s.m, s.k}, kFloat, s.transpose_a ? Tag::ba : Tag::ab);
  const dnnl::memory::desc b({s.k, s.n}, kFloat, s.transpose_b ? Tag::ba : Tag::ab);
  const dnnl::memory::desc c({s.m, s.n}, kFloat, Tag::ab);
  return Primitive(Describe<dnnl::matmul>(std::tuple(a, b, c)),
                   {{DNNL_ARG_SRC, a}, {DNNL_ARG_WEIGHTS, b}, {DNNL_ARG_DST, c}});
}

}  // namespace

void MatrixProduct::Run(const Shape& s, const float* a, const float* b, float* c) {
  if (s.m == 0) return;
  const FlushDenormalsEverywhere flush;
  // Measured: matmul wins only where B must be transposed, and is used often enough to repay that.
  const bool use_matmul =
      s.transpose_b && s.beta == 0 && s.m >= 32 && int64_t{s.n} * s.k >= 1 << 20;
  if (!use_matmul) return Sgemm(s, 1, a, b, c);
  const auto key = std::tuple(s.transpose_a, s.transpose_b, s.m, s.n, s.k, s.beta, MaxThreads());
  if (!matmul_ || key != prepared_for_) matmul_ = Matmul(s);
  prepared_for_ = key;
  matmul_.Run(a, b, c);
}

}  // namespace engines

bool FastGemm(bool transpose_a, bool transpose_b, int m, int n, int k, float alpha, const float* a,
              const float* b, float beta, float* c) {
  // Upstream's layers make many tiny calls, for which BLAS has the lower overhead.
  if (!FastEnginesEnabled() || int64_t{m} * n * k < 32768) return false;
  const engines::FlushDenormalsEverywhere flush;
  engines::Sgemm({transpose_a, transpose_b, m, n, k, beta}, alpha, a, b, c);
  return true;
}

}  // namespace caffe
