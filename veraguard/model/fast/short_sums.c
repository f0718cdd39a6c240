/* The product that `short_sums.py` describes. */

#include "rotation.h"

#define TILE_ROWS 6
#define TILE_OUTPUTS 16
#define STEP 4 /* inputs that one instruction takes: two to each of an output's two sums */
#define CACHED_BYTES (192 << 10)
/* Rounding moves each of a sum's 32 inputs by up to a half, and so their length by under this. */
#define ROUNDING_SLACK 2.9f

#define LOAD(address) _mm256_loadu_si256((const __m256i *)(address))

/* Lays [outputs, inputs] levels out as [tiles, steps, TILE_OUTPUTS, STEP]. `starts` cancel the
   `top` that makes inputs unsigned. `limits` is each block's longest input that cannot overflow. */
void pack_weights(const int8_t *levels, int8_t *packed, int16_t *starts, float *limits,
                  int64_t outputs, int64_t inputs, int64_t top) {
    const int64_t blocks = inputs / BLOCK;
    const __m256i apart = _mm256_mullo_epi32(_mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7),
                                             _mm256_set1_epi32(inputs));
    int32_t longest[blocks];
    for (int64_t block = 0; block < blocks; block++) longest[block] = 1;
#pragma omp parallel for reduction(max : longest[:blocks])
    for (int64_t first = 0; first < outputs; first += LANES) {
        const int64_t half = first % TILE_OUTPUTS, tile = first - half;
        for (int64_t block = 0; block < blocks; block++) {
            __m256i start = _mm256_setzero_si256();
            __v8si even = {0}, odd = {0};
            for (int64_t i = block * BLOCK; i < (block + 1) * BLOCK; i += STEP) {
                __m256i weights = _mm256_i32gather_epi32((const int *)(levels + first * inputs + i), apart, 1);
                _mm256_storeu_si256((__m256i *)(packed + tile * inputs + i * TILE_OUTPUTS + half * STEP), weights);
                start = _mm256_sub_epi16(start, _mm256_maddubs_epi16(_mm256_set1_epi8(top), weights));
                __m256i sizes = _mm256_abs_epi8(weights);
                __v8si squares = (__v8si)_mm256_maddubs_epi16(sizes, sizes);
                even += squares & 0xFFFF;
                odd += squares >> 16;
            }
            _mm256_storeu_si256((__m256i *)(starts + 2 * (tile * blocks + block * TILE_OUTPUTS + half)), start);
            __v8si both = (__v8si)_mm256_max_epi32((__m256i)even, (__m256i)odd);
            for (int i = 0; i < LANES; i++)
                if (both[i] > longest[block]) longest[block] = both[i];
        }
    }
    for (int64_t block = 0; block < blocks; block++)
        limits[block] = INT16_MAX / _mm_sqrt_ss(_mm_set_ss(longest[block]))[0] - ROUNDING_SLACK;
}

/* Fills a block's levels, and returns its scale. */
static inline float round_block(__m256 *values, float limit, float top, uint8_t *levels) {
    const float peak = largest(values, BLOCK / LANES) + 1e-20f;
    __m256 squares = _mm256_setzero_ps();
    for (int i = 0; i < BLOCK / LANES; i++) {
        values[i] *= top / peak;
        squares = _mm256_fmadd_ps(values[i], values[i], squares);
    }
    __m128 sums = _mm256_castps256_ps128(squares) + _mm256_extractf128_ps(squares, 1);
    sums = _mm_sqrt_ps(_mm_hadd_ps(sums, sums));
    const float length = sums[0] > sums[1] ? sums[0] : sums[1];
    const float shrink = length > limit ? limit / length : 1, *flat = (const float *)values;
#pragma omp simd
    for (int i = 0; i < BLOCK; i++) levels[i] = (uint8_t)(int32_t)(flat[i] * shrink + top + 0.5f);
    /* The rotation has multiplied everything by 8, the square root of BLOCK. */
    return peak / (8 * top * shrink);
}

static inline void multiply_tile(const uint8_t *levels, const float *scales, const int8_t *weights,
                                 const int16_t *starts, int64_t inputs, __m256 (*totals)[2]) {
    for (int64_t block = 0; block < inputs / BLOCK; block++, starts += 2 * TILE_OUTPUTS) {
        __m256i sums[TILE_ROWS][2];
        for (int row = 0; row < TILE_ROWS; row++)
            sums[row][0] = LOAD(starts), sums[row][1] = LOAD(starts + 2 * LANES);
#pragma GCC unroll 16
        for (int i = 0; i < BLOCK; i += STEP, weights += STEP * TILE_OUTPUTS) {
            const __m256i left = LOAD(weights), right = LOAD(weights + STEP * LANES);
#pragma GCC unroll 6
            for (int row = 0; row < TILE_ROWS; row++) {
                __m256i four, pairs;
                /* All 16 registers are in use, and a compiler that reorders this spills some. */
                __asm__("vpbroadcastd %4, %2\n vpmaddubsw %5, %2, %3\n vpaddw %3, %0, %0\n"
                        "vpmaddubsw %6, %2, %2\n vpaddw %2, %1, %1"
                        : "+x"(sums[row][0]), "+x"(sums[row][1]), "=&x"(four), "=&x"(pairs)
                        : "m"(*(const uint8_t(*)[STEP])(levels + row * inputs + block * BLOCK + i)),
                          "x"(left), "x"(right));
            }
        }
        for (int row = 0; row < TILE_ROWS; row++)
            for (int half = 0; half < 2; half++)
                totals[row][half] = _mm256_fmadd_ps(
                    _mm256_cvtepi32_ps(_mm256_madd_epi16(sums[row][half], _mm256_set1_epi16(1))),
                    _mm256_set1_ps(scales[row * (inputs / BLOCK) + block]), totals[row][half]);
        __asm__ volatile("" : : "r"(totals) : "memory"); /* They stay out of the registers. */
    }
}

/* `levels` and `scales` are working space, with `count` rounded up to whole tiles. */
void multiply(const float *rows, uint8_t *levels, float *scales, float *out, const float *balance,
              const float *shift, const int8_t *weights, const int16_t *starts, const float *limits,
              const float *weight_scales, const float *bias, int64_t count, int64_t outputs,
              int64_t inputs, int64_t top) {
    const int64_t blocks = inputs / BLOCK, cached = (CACHED_BYTES / inputs / TILE_ROWS + 1) * TILE_ROWS;
#pragma omp parallel
    {
#pragma omp for
        for (int64_t at = 0; at < count * blocks; at++) {
            __m256 rotated[BLOCK / LANES];
            const int64_t block = at % blocks;
            rotate_block(rows + at * BLOCK, balance + block * BLOCK, shift + block * BLOCK, rotated);
            scales[at] = round_block(rotated, limits[block], top, levels + at * BLOCK);
        }
        for (int64_t first = 0; first < count; first += cached)
#pragma omp for nowait
            for (int64_t tile = 0; tile < outputs; tile += TILE_OUTPUTS)
                for (int64_t row = first; row < count && row < first + cached; row += TILE_ROWS) {
                    __m256 totals[TILE_ROWS][2] = {0};
                    multiply_tile(levels + row * inputs, scales + row * blocks, weights + tile * inputs,
                                  starts + 2 * tile * blocks, inputs, totals);
                    for (int64_t i = 0; i < TILE_ROWS && row + i < count; i++)
                        for (int64_t half = 0, at = tile; half < 2; half++, at += LANES)
                            _mm256_storeu_ps(out + (row + i) * outputs + at, _mm256_fmadd_ps(
                                totals[i][half], _mm256_loadu_ps(weight_scales + at),
                                _mm256_loadu_ps(bias + at)));
                }
    }
}
