// Made from Java's definitions by AbiTest, with -Dadder.generate=true.
// clang-format off
#pragma once
#define CHOICE_FIELDS int top_k; float temperature, top_p, min_p, random
#define ROWS_FIELDS uint at, stride, width
#define NORM_FIELDS uint weight, bias, centred; float epsilon
#define MATRIX_FIELDS uint at, units, panels
#define ENDING_FIELDS Rows output; uint bias, factorBias; float scale
#define GROUPING_FIELDS uint groups, expertPanels, firstPanel
#define CARRIED_FIELDS uint before, after, first, end
#define LISTED_BUNDLE_FIELDS uint first, count, position, table, ahead
#define ATTENTION_JOB_FIELDS Rows queries, output; uint bundles, splits, window; float scale, cap, growth; uint period, partials, sinks, biases; Rows keys, values; uint places, turns, pairs, interleaved
#define HEADS_JOB_FIELDS Rows queries, keys, values; Norm queryNorm, keyNorm, valueNorm; uint places, turns, pairs, interleaved
#define STAGE_JOB_FIELDS Rows input, output; Norm norm; uint picks
#define PRODUCT_JOB_FIELDS Matrix matrix; Ending ending; Rows input; uint rows, splits, partials; Grouping grouping; Norm norm
#define GATE_JOB_FIELDS Rows gate, up; Ending ending
#define ELEMENTWISE_JOB_FIELDS Rows input, output; Norm norm; uint run, from, onlyNormalises; float scale
#define BY_HEAD_JOB_FIELDS Rows input, output; uint weights, leading, kept, inputs, outputs
#define CLAMP_JOB_FIELDS Rows input, output; float low, high; uint activation
#define INJECT_JOB_FIELDS Rows given, output; uint adds
#define SHRINK_JOB_FIELDS Rows input, output; uint down, adapters, rows; float epsilon
#define TARGET_FIELDS Rows sums; uint up
#define EXPAND_JOB_FIELDS Target a, b, c; Rows shrunk; uint adapters, rows, together; float scale
#define CHOOSE_JOB_FIELDS Rows logits; uint choices
#define CONVOLVE_JOB_FIELDS Rows input, before, after, output; uint carried, taps, length, activates
#define DELTA_JOB_FIELDS Rows heads, strengths, decays, gates, output; uint carried, sequences, keys, tiled, rates, biases, skips; Norm norm
#define ROUTE_JOB_FIELDS Rows scores; uint runs, usedRuns; uint used, sigmoids, renormalised, preferences, gains, pairs, groups
#define SORT_JOB_FIELDS uint pairs, count, used, sources, groups, side
#define JOIN_JOB_FIELDS Rows results, output; uint pairs, used, accumulates
#define READ_JOB_FIELDS uint pieces
#define CELLS_JOB_FIELDS Rows input, output; uint count, firstRow; uint inLeading, inLines, inColumns, outLeading, outLines, outColumns; uint a, b, c; float x, y
#define SPANS_JOB_FIELDS Rows packed; uint keysAt, queries, keys
#define PACK_JOB_FIELDS Matrix matrix; uint firstPanel, panelStep, pairs; uint source, rows, rowBytes, blockBytes; uint table, flip, subFlip, subOffset, scaleAt, biasAt, exponentScale
static const uint IDENTITY = 0, SILU = 1, GELU_TANH = 2, GELU = 3, RELU = 4, SIGMOID = 5, TANH = 6, LIMITED_SILU = 7, LIMITED_PLUS_ONE = 8, SQUARED_RELU = 9;
static const uint FLOATS = 0, HALVES = 1, BF16_HALVES = 2, SHUFFLED_HALVES = 3, BYTES = 4;
static const uint UNFOLD = 0, FINISH = 1, PREPEND = 2, PIXEL_SHUFFLE = 3, RESIZE = 4, LINE_SUMS = 5, ADD_SUMS = 6, GROUP_NORM = 7, PREPARE_HEADS = 8;
static const uint MAX_HEAD = 576, CHOICE_BYTES = 20, CARRIED_BYTES = 16, BUNDLE_BYTES = 32;
