// Carts, prices and coupons: the part of the shop that needs no coroutines.
#pragma once

#include <stddef.h>

enum {
    MAX_ITEMS = 3
};

struct item {
    const char *sku;
    int quantity;
};

struct cart {
    struct item items[MAX_ITEMS];
    size_t count;
    const char *coupon_code; // may be NULL
};

// In cents; negative for an unknown product.
long list_price(const char *sku);
long discounted_total(const struct cart *cart, long subtotal);
