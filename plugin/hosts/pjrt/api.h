/* The binary interface of PJRT, as far as we use it. Only layouts matter, so one struct serves all
 * the calls whose arguments lie alike; slots.def says which. Members after a blank line are ours to
 * fill. tests/tensorflow/test_pjrt_declarations.py holds each offset against the original header.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { PJRT_MAJOR_VERSION = 0, PJRT_MINOR_VERSION = 112 };

enum { PJRT_EXTENSION_LAYOUTS = 4, PJRT_EXTENSION_FFI = 5, PJRT_EXTENSION_SHARDINGS = 19 };

typedef struct PjrtExtension {
    size_t size;
    int type;
    const struct PjrtExtension *next;
} PjrtExtension;

/* How nearly every struct begins. A host's struct may be shorter or longer than ours. */
typedef struct {
    size_t size;
    const PjrtExtension *extensions;
} PjrtHeader;

#define PJRT_END_OF(Type, member) (offsetof(Type, member) + sizeof(((Type *)NULL)->member))
#define PJRT_HAS(args, member) ((args)->header.size >= PJRT_END_OF(__typeof__(*(args)), member))

typedef struct PjrtError PjrtError;
typedef PjrtError *PjrtFunction(void *args);
typedef PjrtError *(*PjrtErrorMaker)(int code, const char *message, size_t size);

/* Errors and memories begin with a pointer to these. */
typedef struct {
    size_t size, instance_size;
    const PjrtExtension *extensions;
    void (*destroy)(PjrtError *error);
    void (*message)(const PjrtError *error, const char **out_message, size_t *out_size);
    int (*code)(const PjrtError *error);
    void (*visit_payloads)(const PjrtError *error, void *visitor, void *context);
} PjrtErrorMethods;

typedef struct {
    PjrtHeader header;
    size_t instance_size;
    void *(*get_attachment)(void *memory, const void *key);
    void (*set_attachment)(void *memory, const void *key, void *data, void (*destroy)(void *data));
} PjrtMemoryMethods;

enum { PJRT_STRING, PJRT_INTEGER, PJRT_INTEGER_LIST, PJRT_FLOAT, PJRT_BOOL };

typedef union {
    const char *string;
    int64_t integer;
    const int64_t *integers;
    float real;
    bool flag;
} PjrtValue;

typedef struct {
    PjrtHeader header;
    const char *name;
    size_t name_size;
    int kind;
    PjrtValue value;
    size_t count;
} PjrtNamedValue;

typedef struct {
    PjrtHeader header;
    char *code;
    size_t code_size;
    const char *format;
    size_t format_size;
} PjrtProgram;

enum { PJRT_LAYOUT_ORDER, PJRT_LAYOUT_STRIDES };

typedef struct {
    PjrtHeader header;
    const int64_t *values; /* dimensions from minor to major, or strides in bytes */
    size_t count;
    const int64_t *tile_dims;
    const size_t *tile_ranks;
    size_t tile_count;
} PjrtLayoutBody;

typedef struct {
    PjrtHeader header;
    PjrtLayoutBody body;
    int kind;
} PjrtLayout;

typedef struct {
    void *data;
    size_t size;
    void (*destroy)(void *data, void *context);
    void *context;
} PjrtChunk;

typedef struct {
    int64_t channel;
    void *context;
    PjrtError *(*call)(PjrtChunk *chunk, PjrtErrorMaker *make_error, size_t total_size,
                       bool is_last, void *context);
} PjrtSender;

typedef struct {
    int64_t channel;
    void *context;
    void (*call)(void *intake, void *context);
} PjrtReceiver;

typedef struct {
    PjrtHeader header;
    PjrtSender *const *senders; /* by device */
    PjrtReceiver *const *receivers;
    size_t sender_count, receiver_count;
    int launch_id;
    const int64_t *lent;
    size_t lent_count;
    void *context;
} PjrtRunOptions;

/* Arguments that many calls share. `object` is what the call is about. */

typedef struct {
    PjrtHeader header;
} PjrtNothing;

typedef struct {
    PjrtHeader header;
    void *object;
} PjrtObject;

typedef struct {
    PjrtHeader header;
    void *object;

    bool flag;
} PjrtGetFlag;

typedef struct {
    PjrtHeader header;
    void *object;

    int value;
} PjrtGetInt;

typedef struct {
    PjrtHeader header;
    void *object;

    uint64_t value;
} PjrtGetWord;

typedef struct {
    PjrtHeader header;
    void *object;

    const void *result;
} PjrtGetObject;

/* A list or a string, which lasts as long as the object. */
typedef struct {
    PjrtHeader header;
    void *object;

    const void *items;
    size_t count;
} PjrtGetList;

typedef struct {
    PjrtHeader header;
    void *object;

    size_t count;
    const void *items;
} PjrtGetCounted;

/* A list of lists. */
typedef struct {
    PjrtHeader header;
    void *object;

    size_t count;
    const void *items;
    const size_t *sizes;
} PjrtGetRagged;

/* A list or a string that the host gives back with `release(owner)`. */
typedef struct {
    PjrtHeader header;
    void *object;

    const void *items;
    size_t count;
    void *owner;
    void (*release)(void *owner);
} PjrtGetOwned;

typedef struct {
    PjrtHeader header;
    void *object;
    void *operand;

    void *result;
} PjrtCombine;

/* Arguments of one or two calls each. */

typedef struct {
    PjrtHeader header;

    const PjrtNamedValue *items;
    size_t count;
} PjrtPluginAttributes;

typedef struct {
    PjrtHeader header;
    void *object;
    void (*call)(PjrtError *error, void *context);
    void *context;
} PjrtWatch;

typedef struct {
    PjrtHeader header;
    void *object;
    int code;
    const char *message;
    size_t message_size;
} PjrtSetEvent;

/* These two are ours to pass, and the host's to answer. */
typedef struct {
    PjrtHeader header;
    const char *key;
    size_t key_size;
    int milliseconds;
    PjrtErrorMaker *make_error;
    void *context;

    char *value;
    size_t value_size;
    void (*release)(char *value);
} PjrtStoreGet;

typedef struct {
    PjrtHeader header;
    const char *key;
    size_t key_size;
    const char *value;
    size_t value_size;
    PjrtErrorMaker *make_error;
    void *context;
} PjrtStorePut;

typedef struct {
    PjrtHeader header;
    const PjrtNamedValue *options;
    size_t option_count;
    PjrtError *(*store_get)(PjrtStoreGet *args);
    void *store_get_context;
    PjrtError *(*store_put)(PjrtStorePut *args);
    void *store_put_context;

    void *client;
} PjrtCreateClient;

typedef struct {
    PjrtHeader header;
    const char *name;
    size_t name_size;
    const PjrtNamedValue *options;
    size_t option_count;

    void *topology;
} PjrtCreateTopology;

typedef struct {
    PjrtHeader header;
    const char *bytes;
    size_t size;

    void *topology;
} PjrtLoadTopology;

typedef struct {
    PjrtHeader header;
    void *object;
    int id;

    void *device;
} PjrtFindDevice;

typedef struct {
    PjrtHeader header;
    void *object;
    int replica_count, partition_count;
    size_t capacity;
    int *ids;
} PjrtAssignDevices;

typedef struct {
    int64_t value;
    bool is_set;
} PjrtStatistic;

typedef struct {
    PjrtHeader header;
    void *object;

    int64_t used;
    PjrtStatistic peak_used, allocation_count, largest_allocation, limit, reserved, peak_reserved;
    PjrtStatistic reservable, largest_free, pooled, peak_pooled, peak_allocated;
} PjrtMemoryStats;

typedef struct {
    PjrtHeader header;
    void *object;
    const PjrtProgram *program;
    const char *options;
    size_t options_size;

    void *executable;
} PjrtCompile;

typedef struct {
    PjrtHeader header;
    void *object;
    const PjrtProgram *program;
    const char *options;
    size_t options_size;
    void *client;

    void *executable;
} PjrtCompileAhead;

typedef struct {
    PjrtHeader header;
    void *object;
    void *program;
    const char *options; /* in place of the program's own */
    size_t options_size;

    void *executable;
} PjrtAdopt;

typedef struct {
    PjrtHeader header;
    void *object;
    const char *bytes;
    size_t size;
    void *executable;    /* ours to fill */
    const char *options; /* in place of the saved ones */
    size_t options_size;
} PjrtLoad;

typedef struct {
    PjrtHeader header;
    void *object;

    int64_t code, arguments, results, aliased, temporary;
    int64_t host_code, host_arguments, host_results, host_aliased, host_temporary;
    int64_t peak, total;
} PjrtProgramMemory;

typedef struct {
    PjrtHeader header;
    void *object;
    const PjrtRunOptions *options;
    void *const *const *arguments; /* by device */
    size_t device_count, argument_count;
    void **const *results; /* the host's lists, for us to fill */
    void **done;
    void *device; /* or NULL, for those that the program was compiled for */
} PjrtExecute;

enum { PJRT_HOST_DATA_IS_LENT = 2, PJRT_HOST_DATA_IS_SHARED = 3 }; /* below: it must be copied */

typedef struct {
    PjrtHeader header;
    void *object;
    const void *data;
    int type;
    const int64_t *dims;
    size_t rank;
    const int64_t *strides;
    size_t stride_count;
    int terms;
    void *device, *memory;
    const PjrtLayout *layout;

    void *done_with_data, *buffer;
} PjrtUpload;

typedef struct {
    PjrtHeader header;
    void *object;
    void *data;
    const int64_t *dims;
    size_t rank;
    int type;
    const PjrtLayout *layout;
    void *device;
    void (*release)(void *data, void *context);
    void *context;
    intptr_t stream;
    void *buffer; /* ours to fill */
    void *memory;
} PjrtCreateView;

typedef struct {
    PjrtHeader header;
    void *object;
    const int64_t *dims;
    size_t rank;
    int type;
    const PjrtLayout *layout;
    void *device, *memory;

    void *buffer;
} PjrtCreateBlank;

typedef struct {
    PjrtHeader header;
    void *object;
    int code;
    const char *message;
    size_t message_size;
    const int64_t *dims;
    size_t rank;
    int type;
    const PjrtLayout *layout;
    void *memory;

    void *buffer;
} PjrtCreateFailed;

typedef struct {
    PjrtHeader header;
    void *object;
    int type;
    const int64_t *dims;
    size_t rank;
    const PjrtLayout *layout;

    void *buffer;
} PjrtBitcast;

typedef struct {
    PjrtHeader header;
    const int64_t *dims;
    size_t rank;
    int type;
} PjrtShape;

typedef struct {
    PjrtHeader header;
    void *object;
    const PjrtShape *shapes;
    size_t count;
    const PjrtLayout *const *layouts;
    size_t layout_count;
    void *memory;

    void *shipment;
} PjrtCreateShipment;

typedef struct {
    PjrtHeader header;
    void *object;
    int index;
    const void *data;
    int64_t offset, size;
    bool is_last;

    void *done;
} PjrtShipBytes;

typedef struct {
    PjrtHeader header;
    void *object;
    int index;
    const void *data;
    const int64_t *dims;
    size_t rank;
    int type;
    const PjrtLayout *layout;

    void *done;
} PjrtShipArray;

typedef struct {
    PjrtHeader header;
    void *object;
    int index;
    int code;
    const char *message;
    size_t message_size;
} PjrtFailParcel;

typedef struct {
    PjrtHeader header;
    void *object;
    int index;

    void *buffer;
} PjrtGetParcel;

typedef struct {
    PjrtHeader header;
    void *object;
    int index;

    size_t size;
} PjrtGetParcelSize;

typedef struct {
    PjrtHeader header;
    void *object;
    const PjrtLayout *layout;
    void *data; /* NULL asks for the size */
    size_t size;

    void *done;
} PjrtDownload;

typedef struct {
    PjrtHeader header;
    void *object;
    void *data;
    int64_t offset, size;

    void *done;
} PjrtReadBytes;

typedef struct {
    PjrtHeader header;
    void *object;

    PjrtLayout layout;
} PjrtGetLayout;

typedef struct {
    PjrtHeader header;
    void *object;
    int type;
    const int64_t *dims;
    size_t rank;

    const void *layout;
} PjrtDefaultLayout;

typedef struct {
    PjrtHeader header;
    void *object;
    const char *description;
    size_t description_size;

    void *event;
} PjrtTrack;

typedef struct {
    void (*destroy)(void *object);
} PjrtTypeInfo;

typedef struct {
    PjrtHeader header;
    const char *name;
    size_t name_size;
    int64_t id; /* zero asks us for one */
    const PjrtTypeInfo *info;
} PjrtRegisterType;

typedef struct {
    PjrtHeader header;
    void *object;
    int64_t type_id;
    void *data;
} PjrtAddUserData;

typedef struct {
    size_t size; /* no extensions follow it */
    const char *name;
    size_t name_size;
    void *handler;
    const char *platform;
    size_t platform_size;
} PjrtRegisterHandler;

/* The plugin's table: a header, a version, and then the functions of slots.def. */
__attribute__((visibility("default"))) const void *GetPjrtApi(void);
