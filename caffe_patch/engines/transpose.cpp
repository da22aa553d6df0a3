// By hand, because oneDNN's reorder costs more than the small layers that it would feed.
#include "engines/transpose.hpp"

#include "engines/vectors.hpp"

namespace caffe::engines {
namespace {

using Four = Floats<4>;

void TransposeFour(const float* from, int64_t from_row, float* to, int64_t to_row) {
  const Four a = Load<4>(from), b = Load<4>(from + from_row);
  const Four c = Load<4>(from + 2 * from_row), d = Load<4>(from + 3 * from_row);
  const auto low = [](Four x, Four y) { return Four{x[0], y[0], x[1], y[1]}; };
  const auto high = [](Four x, Four y) { return Four{x[2], y[2], x[3], y[3]}; };
  Store(to, low(low(a, c), low(b, d)));
  Store(to + to_row, high(low(a, c), low(b, d)));
  Store(to + 2 * to_row, low(high(a, c), high(b, d)));
  Store(to + 3 * to_row, high(high(a, c), high(b, d)));
}

void TransposeOne(int64_t rows, int64_t columns, const float* from, float* to) {
  if (rows == 3) {  // Colour images.
    return VectorFor(0, columns, [=](int64_t j) {
      to[3 * j] = from[j];
      to[3 * j + 1] = from[columns + j];
      to[3 * j + 2] = from[2 * columns + j];
    });
  }
  if (rows < 4 || columns < 4) {
    for (int64_t i = 0; i < rows; ++i) {
      for (int64_t j = 0; j < columns; ++j) to[j * rows + i] = from[i * columns + j];
    }
    return;
  }
  // Bands of 16 rows write whole cache lines. The last blocks move back to fit.
  for (int64_t band = 0; band < rows; band += 16) {
    for (int64_t column = 0; column < columns; column += 4) {
      for (int64_t row = band; row < std::min(band + 16, rows); row += 4) {
        const int64_t i = std::min(row, rows - 4), j = std::min(column, columns - 4);
        TransposeFour(from + i * columns + j, columns, to + j * rows + i, rows);
      }
    }
  }
}

}  // namespace

void Transpose(int count, int rows, int columns, const float* from, float* to) {
  const int64_t size = int64_t{rows} * columns;
  ParallelParts(count, size, [=](int, int64_t begin, int64_t end) {
    for (int64_t i = begin; i < end; ++i)
      TransposeOne(rows, columns, from + i * size, to + i * size);
  });
}

}  // namespace caffe::engines
