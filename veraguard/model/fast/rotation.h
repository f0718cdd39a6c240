/* Centres, balances and rotates a block of inputs, as `int8.py` describes. */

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
