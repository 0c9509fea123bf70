// A tea shop's order service, with a bug: it crashes on a coupon that has been withdrawn.
// The network is played by one task, so that every run is the same.
#include "pricing.h"

#include <corolib.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    CLIENTS = 150,
    BUYERS = 60,
    UNLUCKY_BUYER = 41,
    CATALOG_CONNECTIONS = 4
};

struct client {
    int id;
    coro_channel requests;
};

struct query {
    const char *sku;
    long cents;
    coro_waker answered;
};

static struct client clients[CLIENTS];
static coro_semaphore catalog_pool = {.name = "catalog pool", .permits = CATALOG_CONNECTIONS};
static struct query *query_buffer[CATALOG_CONNECTIONS];
static coro_channel catalog_queries = CORO_CHANNEL(query_buffer);
static coro_event payments_settled = {.name = "payment batch"};

static CORO_DECLARE(void, run_catalog, (void), { struct query *query; });

CORO_BEGIN(run_catalog, await_query, await_disk)
{
    for (;;) {
        CORO_WAIT(await_query, coro_receive(&catalog_queries, &self->query));
        CORO_PAUSE(await_disk);
        self->query->cents = list_price(self->query->sku);
        coro_wake(&self->query->answered, NULL, self->query->cents < 0 ? -ENOENT : 0);
    }
}
CORO_END;

static CORO_DECLARE(long, fetch_price, (const char *sku), {
    struct query query;
    bool connected;
});

CORO_BEGIN(fetch_price, await_connection, await_answer)
{
    CORO_WAIT(await_connection, coro_semaphore_acquire(&catalog_pool));
    self->connected = true;
    self->query.sku = self->sku;
    CORO_CHECK(coro_try_send(&catalog_queries, &(struct query *){&self->query}));
    CORO_WAIT(await_answer, coro_woken(&self->query.answered));
    CORO_RETURN(self->query.cents);
}
CORO_FINALLY
{
    if (self->connected)
        coro_semaphore_release(&catalog_pool);
}
CORO_END;

static CORO_DECLARE(long, price_cart, (const struct cart *cart), {
    size_t i;
    long subtotal;
    CORO_EMBED(fetch_price);
});

CORO_BEGIN(price_cart, await_price)
{
    for (self->i = 0; self->i < self->cart->count; self->i++) {
        CORO_AWAIT(await_price, fetch_price, self->cart->items[self->i].sku);
        self->subtotal += self->fetch_price.result * self->cart->items[self->i].quantity;
    }
    CORO_RETURN(discounted_total(self->cart, self->subtotal));
}
CORO_END;

static CORO_DECLARE(void, charge_card, (int customer, long cents));

CORO_BEGIN(charge_card, await_settlement)
{
    CORO_WAIT(await_settlement, coro_event_wait(&payments_settled));
}
CORO_END;

static CORO_DECLARE(long, checkout, (int customer, const struct cart *cart), {
    long total;
    CORO_EMBED(price_cart);
    CORO_EMBED(charge_card);
});

CORO_BEGIN(checkout, await_total, await_payment)
{
    CORO_AWAIT(await_total, price_cart, self->cart);
    self->total = self->price_cart.result;
    CORO_AWAIT(await_payment, charge_card, self->customer, self->total);
    CORO_RETURN(self->total);
}
CORO_END;

static CORO_DECLARE(void, handle_order, (int customer, const struct cart *cart), {
    int error;
    CORO_EMBED(checkout);
});

CORO_BEGIN(handle_order, await_checkout)
{
    CORO_TRY
    {
        CORO_AWAIT(await_checkout, checkout, self->customer, self->cart);
        printf("customer %d paid %ld cents\n", self->customer, self->checkout.result);
    }
    CORO_CATCH(self->error)
    {
        printf("customer %d: order refused (error %d)\n", self->customer, -self->error);
    }
}
CORO_END;

static CORO_DECLARE(void, serve_client, (struct client * client), {
    struct cart cart;
    CORO_ALLOCATE(handle_order);
});

CORO_BEGIN(serve_client, await_request, await_order)
{
    for (;;) {
        CORO_WAIT(await_request, coro_receive(&self->client->requests, &self->cart));
        CORO_AWAIT(await_order, handle_order, self->client->id, &self->cart);
    }
}
CORO_END;

static struct cart cart_of(int buyer)
{
    static const char *const skus[] = {"kettle", "teapot", "sencha", "assam", "mug"};
    struct cart cart = {.count = 2 + buyer % 2};
    for (size_t i = 0; i < cart.count; i++)
        cart.items[i] = (struct item){skus[(buyer + i) % 5], 1 + (int)i};
    cart.coupon_code = buyer == UNLUCKY_BUYER ? "SPRING" : buyer % 4 ? NULL : "WELCOME";
    return cart;
}

static CORO_DECLARE(void, run_shop, (void), {
    coro_scope scope;
    int buyer;
    struct cart cart;
    int tick;
});

CORO_BEGIN_SCOPE(run_shop, await_delivery, await_traffic)
{
    CORO_CHECK(CORO_SPAWN_DAEMON(&self->scope, "catalog", run_catalog));
    for (int i = 0; i < CLIENTS; i++) {
        char name[CORO_NAME_SIZE];
        snprintf(name, sizeof name, "client-%d", i);
        clients[i] = (struct client){.id = i, .requests = CORO_RENDEZVOUS(struct cart)};
        CORO_CHECK(CORO_SPAWN(&self->scope, name, serve_client, &clients[i]));
    }
    for (self->buyer = 0; self->buyer < BUYERS; self->buyer++) {
        self->cart = cart_of(self->buyer);
        CORO_WAIT(await_delivery, coro_send(&clients[self->buyer].requests, &self->cart));
        for (self->tick = 0; self->tick < 2; self->tick++)
            CORO_PAUSE(await_traffic);
    }
}
CORO_END;

int main(void)
{
    coro_scheduler scheduler;
    coro_scheduler_init(&scheduler);
    catalog_queries.name = "catalog queries";
    int error = CORO_SPAWN(&scheduler.scope, "shop", run_shop);
    if (!error)
        error = coro_run(&scheduler);
    coro_scheduler_deinit(&scheduler);
    return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
