#include "pricing.h"

#include <string.h>

struct product {
    const char *sku;
    long cents;
};

struct coupon {
    const char *code;
    int percent_off;
};

static const struct product products[] = {
    {"kettle", 3490}, {"teapot", 2250}, {"sencha", 890}, {"assam", 640}, {"mug", 1200},
};

static const struct coupon coupons[] = {{"WELCOME", 10}, {"SUMMER", 15}};

long list_price(const char *sku)
{
    for (size_t i = 0; i < sizeof products / sizeof products[0]; i++)
        if (strcmp(products[i].sku, sku) == 0)
            return products[i].cents;
    return -1;
}

static const struct coupon *find_coupon(const char *code)
{
    for (size_t i = 0; i < sizeof coupons / sizeof coupons[0]; i++)
        if (strcmp(coupons[i].code, code) == 0)
            return &coupons[i];
    return NULL;
}

// Exported and kept whole, as if it were in another file, so that the fault is a plain load.
__attribute__((noinline)) long apply_discount(const struct coupon *coupon, long subtotal);

long apply_discount(const struct coupon *coupon, long subtotal)
{
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the bug that the demo is about
    return subtotal - subtotal * coupon->percent_off / 100;
}

long discounted_total(const struct cart *cart, long subtotal)
{
    if (!cart->coupon_code)
        return subtotal;
    long total = apply_discount(find_coupon(cart->coupon_code), subtotal);
    return (total + 2) / 5 * 5; // the shop rounds to five cents
}
