#include "snapshot/word_search.h"

static uint64_t match_plain(const uint64_t *words, struct range range)
{
    uint64_t mask = 0;
    for (unsigned i = 0; i < SEARCH_STRIDE; i++)
        mask |= (uint64_t)(words[i] - range.start < range.end - range.start) << i;
    return mask;
}

// The vectors are those of the machine that coro runs on, whatever the target's processor is.
#if defined(__x86_64__)
#include <immintrin.h>

__attribute__((target("avx2"))) static uint64_t match_avx2(const uint64_t *words,
                                                           struct range range)
{
    // AVX2 compares only signed numbers, so both sides have their top bit flipped.
    const uint64_t flip = UINT64_C(1) << 63;
    __m256i start = _mm256_set1_epi64x((int64_t)(range.start ^ flip));
    __m256i size = _mm256_set1_epi64x((int64_t)((range.end - range.start) ^ flip));
    uint64_t mask = 0;
#pragma GCC unroll 16
    for (unsigned i = 0; i < SEARCH_STRIDE; i += 4) {
        __m256i offsets = _mm256_sub_epi64(_mm256_loadu_si256((const __m256i *)&words[i]), start);
        __m256d inside = _mm256_castsi256_pd(_mm256_cmpgt_epi64(size, offsets));
        mask |= (uint64_t)_mm256_movemask_pd(inside) << i;
    }
    return mask;
}

__attribute__((target("avx512f"))) static uint64_t match_avx512(const uint64_t *words,
                                                                struct range range)
{
    __m512i start = _mm512_set1_epi64((int64_t)range.start);
    __m512i size = _mm512_set1_epi64((int64_t)(range.end - range.start));
    uint64_t mask = 0;
#pragma GCC unroll 8
    for (unsigned i = 0; i < SEARCH_STRIDE; i += 8) {
        __m512i offsets = _mm512_sub_epi64(_mm512_loadu_si512(&words[i]), start);
        mask |= (uint64_t)_mm512_cmplt_epu64_mask(offsets, size) << i;
    }
    return mask;
}

size_t word_matchers(word_matcher *const **out)
{
    static word_matcher *const all[] = {match_avx512, match_avx2, match_plain};
    size_t first = __builtin_cpu_supports("avx512f") ? 0 : __builtin_cpu_supports("avx2") ? 1 : 2;
    *out = all + first;
    return COUNT_OF(all) - first;
}
#else
#include <arm_neon.h>

// A byte of ones or of zeros for each of sixteen words.
static uint8x16_t match_sixteen(const uint64_t *words, uint64x2_t start, uint64x2_t size)
{
    uint32x4_t fours[4];
#pragma GCC unroll 4
    for (unsigned i = 0; i < 4; i++, words += 4) {
        uint64x2_t low = vcltq_u64(vsubq_u64(vld1q_u64(words), start), size);
        uint64x2_t high = vcltq_u64(vsubq_u64(vld1q_u64(words + 2), start), size);
        fours[i] = vuzp1q_u32(vreinterpretq_u32_u64(low), vreinterpretq_u32_u64(high));
    }
    uint16x8_t low = vuzp1q_u16(vreinterpretq_u16_u32(fours[0]), vreinterpretq_u16_u32(fours[1]));
    uint16x8_t high = vuzp1q_u16(vreinterpretq_u16_u32(fours[2]), vreinterpretq_u16_u32(fours[3]));
    return vuzp1q_u8(vreinterpretq_u8_u16(low), vreinterpretq_u8_u16(high));
}

// NEON cannot gather one bit from each lane. So each byte keeps its own bit, and they are added.
static uint64_t match_neon(const uint64_t *words, struct range range)
{
    const uint8x16_t own_bits = vreinterpretq_u8_u64(vdupq_n_u64(UINT64_C(0x8040201008040201)));
    uint64x2_t start = vdupq_n_u64(range.start), size = vdupq_n_u64(range.end - range.start);
    uint8x16_t bits[4];
#pragma GCC unroll 4
    for (unsigned i = 0; i < 4; i++, words += 16)
        bits[i] = vandq_u8(match_sixteen(words, start, size), own_bits);
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(bits[0], bits[1]), vpaddq_u8(bits[2], bits[3]));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}

size_t word_matchers(word_matcher *const **out)
{
    static word_matcher *const all[] = {match_neon, match_plain};
    *out = all;
    return COUNT_OF(all);
}
#endif

size_t search_words(word_matcher *matcher, const uint64_t *words, size_t count,
                    const struct range_vector *ranges, uint32_t *hits)
{
    size_t found = 0;
    for (size_t base = 0; base < count; base += SEARCH_STRIDE) {
        uint64_t mask = 0;
        for (size_t i = 0; i < ranges->count; i++)
            mask |= matcher(words + base, ranges->items[i]);
        for (; mask; mask &= mask - 1)
            hits[found++] = (uint32_t)base + (uint32_t)__builtin_ctzll(mask);
    }
    while (found > 0 && hits[found - 1] >= count)
        found--;
    return found;
}
