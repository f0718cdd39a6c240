/* What `rounding.py` does in torch, in one pass over memory. Building it is optional. */

#include <immintrin.h>
#include <stdint.h>

#define LANES 8
#define BLOCK 64
#define MIN_PARALLEL_VALUES 16384

/* The Hadamard transform of the eight numbers in one register. */
static inline __m256 rotate_lanes(__m256 x) {
    x = _mm256_fmadd_ps(x, _mm256_setr_ps(1, -1, 1, -1, 1, -1, 1, -1), _mm256_permute_ps(x, 0xB1));
    x = _mm256_fmadd_ps(x, _mm256_setr_ps(1, 1, -1, -1, 1, 1, -1, -1), _mm256_permute_ps(x, 0x4E));
    return _mm256_fmadd_ps(
        x, _mm256_setr_ps(1, 1, 1, 1, -1, -1, -1, -1), _mm256_permute2f128_ps(x, x, 1));
}

static inline void rotate_block(const float *x, const float *balance, const float *shift, __m256 *out) {
    for (int i = 0; i < BLOCK; i += LANES)
        out[i / LANES] = rotate_lanes(_mm256_fmadd_ps(
            _mm256_loadu_ps(x + i), _mm256_loadu_ps(balance + i), _mm256_loadu_ps(shift + i)));
    for (int step = 1; step < BLOCK / LANES; step *= 2)
        for (int i = 0; i < BLOCK / LANES; i++)
            if (!(i & step)) {
                __m256 first = out[i], second = out[i + step];
                out[i] = first + second;
                out[i + step] = first - second;
            }
}

/* Magnitudes are compared as integers, which lets a NaN win and so reach the score. */
static inline float largest(const __m256 *values, int64_t count) {
    __m256i peaks = _mm256_setzero_si256();
    for (int64_t i = 0; i < count; i++)
        peaks = _mm256_max_epi32(peaks, (__m256i)values[i] & _mm256_set1_epi32(INT32_MAX));
    union { int32_t bits; float value; } peak = {0};
    for (int i = 0; i < LANES; i++)
        if (((__v8si)peaks)[i] > peak.bits) peak.bits = ((__v8si)peaks)[i];
    return peak.value;
}

/* `rows` is [count, groups, width], with `width` a multiple of BLOCK. */
void round_rows(const float *rows, const float *balance, const float *shift, uint8_t *levels,
                float *scales, int64_t count, int64_t groups, int64_t width, int64_t top) {
#pragma omp parallel for if (count * groups * width >= MIN_PARALLEL_VALUES)
    for (int64_t row = 0; row < count * groups; row++) {
        __m256 rotated[width / LANES];
        int64_t group = row % groups * width;
        for (int64_t i = 0; i < width; i += BLOCK)
            rotate_block(rows + row * width + i, balance + group + i, shift + group + i,
                         rotated + i / LANES);
        /* The rotation has multiplied everything by 8, the square root of BLOCK. */
        float scale = (largest(rotated, width / LANES) / 8 + 1e-20f) / top;
        scales[row] = scale;
        const float *values = (const float *)rotated, inverse = 1 / (8 * scale), middle = top + 0.5f;
#pragma omp simd
        for (int64_t i = 0; i < width; i++)
            levels[row * width + i] = (uint8_t)(int32_t)(values[i] * inverse + middle);
    }
}
