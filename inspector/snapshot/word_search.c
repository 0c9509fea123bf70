#include "snapshot/word_search.h"

static uint64_t match_plain(const uint64_t *words, const struct range_vector *ranges)
{
    uint64_t mask = 0;
    vector_each (range, ranges)
        for (unsigned i = 0; i < SEARCH_STRIDE; i++)
            mask |= (uint64_t)range_holds(*range, words[i]) << i;
    return mask;
}

// The vectors are those of the machine that coro runs on, whatever the target's processor is.
#if defined(__x86_64__)
#include <immintrin.h>

__attribute__((target("avx2"))) static uint64_t match_avx2(const uint64_t *words,
                                                           const struct range_vector *ranges)
{
    // AVX2 compares only signed numbers, so both sides have their top bit flipped.
    const uint64_t flip = UINT64_C(1) << 63;
    uint64_t mask = 0;
    vector_each (range, ranges) {
        __m256i start = _mm256_set1_epi64x((int64_t)(range->start ^ flip));
        __m256i size = _mm256_set1_epi64x((int64_t)((range->end - range->start) ^ flip));
        __m256i inside[SEARCH_STRIDE / 4], any = _mm256_setzero_si256();
#pragma GCC unroll 16
        for (unsigned i = 0; i < COUNT_OF(inside); i++) {
            __m256i four = _mm256_loadu_si256((const __m256i *)words + i);
            inside[i] = _mm256_cmpgt_epi64(size, _mm256_sub_epi64(four, start));
            any = _mm256_or_si256(any, inside[i]);
        }
        if (_mm256_testz_si256(any, any))
            continue;
#pragma GCC unroll 16
        for (unsigned i = 0; i < COUNT_OF(inside); i++)
            mask |= (uint64_t)_mm256_movemask_pd(_mm256_castsi256_pd(inside[i])) << 4 * i;
    }
    return mask;
}

__attribute__((target("avx512f"))) static uint64_t match_avx512(const uint64_t *words,
                                                                const struct range_vector *ranges)
{
    __m512i eights[SEARCH_STRIDE / 8];
#pragma GCC unroll 8
    for (unsigned i = 0; i < COUNT_OF(eights); i++)
        eights[i] = _mm512_loadu_si512(words + 8 * i);
    uint64_t mask = 0;
    vector_each (range, ranges) {
        __m512i start = _mm512_set1_epi64((int64_t)range->start);
        __m512i size = _mm512_set1_epi64((int64_t)(range->end - range->start)), least = size;
#pragma GCC unroll 8
        for (unsigned i = 0; i < COUNT_OF(eights); i++)
            least = _mm512_min_epu64(least, _mm512_sub_epi64(eights[i], start));
        if (!_mm512_cmplt_epu64_mask(least, size))
            continue;
#pragma GCC unroll 8
        for (unsigned i = 0; i < COUNT_OF(eights); i++)
            mask |= (uint64_t)_mm512_cmplt_epu64_mask(_mm512_sub_epi64(eights[i], start), size)
                    << 8 * i;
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
static uint64_t match_one_range(const uint64_t *words, struct range range)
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

static uint64_t match_neon(const uint64_t *words, const struct range_vector *ranges)
{
    uint64_t mask = 0;
    vector_each (range, ranges)
        mask |= match_one_range(words, *range);
    return mask;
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
    for (size_t base = 0; base < count && ranges->count > 0; base += SEARCH_STRIDE)
        for (uint64_t mask = matcher(words + base, ranges); mask; mask &= mask - 1)
            hits[found++] = (uint32_t)base + (uint32_t)__builtin_ctzll(mask);
    while (found > 0 && hits[found - 1] >= count)
        found--;
    return found;
}
