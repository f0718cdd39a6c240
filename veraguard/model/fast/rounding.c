/* What `rounding.py` does in torch, in one pass over memory. */

#include "rotation.h"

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
