// Square cooperative matrices of TILE values a side, for subgroups of LANES threads.
#pragma once
#define SUBGROUPS
#include "common.slang"

using namespace linalg;

#ifdef BF16_TILES
typealias Half = BFloat16;
static const bool TILES_ARE_BF16 = true;
#else
typealias Half = half;
static const bool TILES_ARE_BF16 = false;
#endif

typealias Left = CoopMat<Half, MemoryScope.Subgroup, TILE, TILE, CoopMatMatrixUse.MatrixA>;
typealias Right = CoopMat<Half, MemoryScope.Subgroup, TILE, TILE, CoopMatMatrixUse.MatrixB>;
typealias Sums =
    CoopMat<float, MemoryScope.Subgroup, TILE, TILE, CoopMatMatrixUse.MatrixAccumulator>;

#define BY_ROW CoopMatMatrixLayout.RowMajor
#define BY_COLUMN CoopMatMatrixLayout.ColumnMajor

Sums addProduct(Sums sums, Left left, Right right) {
  return coopMatMulAdd<float, false>(left, right, sums);
}
