/* Calls a model as a program that ships it would, and writes its results to standard output.
 *
 *     driver MODE WORKSPACE_SIZE RESULT_SIZE... -- ARGUMENT_FILE...
 *
 * `confined` runs where no page may become executable and no system call may be made, and `plain`
 * does not. Both fail if the call allocates. `pool` and `threads` share the work, and `plugin`
 * runs the file that MODEL names through the plugin instead. Memory starts as garbage. */
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xla_exec_runtime.h>
#include <xla_host.h>

enum { MOST_ARRAYS = 256, THREADS = 3, SET_MDWE = 65, FAILED = 100 };

int model_run(const void *const *arguments, void *const *results, void *workspace);
int model_run_parallel(const void *const *arguments, void *const *results, void *workspace,
                       const xla_exec_threads *threads);

static const void *arguments[MOST_ARRAYS];
static void *results[MOST_ARRAYS], *workspace;
static int argument_count, result_count;

/* These stand in front of the C library's, for the plugin too. */
static atomic_int allocation_count;
/* NOLINTBEGIN(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */
void *__libc_malloc(size_t size), *__libc_calloc(size_t count, size_t size),
    *__libc_memalign(size_t alignment, size_t size);

void *malloc(size_t size)
{
    allocation_count++;
    return __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    allocation_count++;
    return __libc_calloc(count, size);
}

int posix_memalign(void **out_block, size_t alignment, size_t size)
{
    allocation_count++;
    *out_block = __libc_memalign(alignment, size);
    return !*out_block;
}
/* NOLINTEND(bugprone-reserved-identifier,readability-inconsistent-declaration-parameter-name) */

static void require(bool condition, const char *complaint)
{
    if (!condition) {
        fprintf(stderr, "driver: %s\n", complaint);
        exit(FAILED);
    }
}

static void *garbage(size_t size)
{
    return memset(__libc_memalign(64, size + 1), 0xa5, size);
}

static void *read_file(const char *path)
{
    FILE *file = fopen(path, "rb");
    require(file && fseek(file, 0, SEEK_END) == 0, path);
    size_t size = (size_t)ftell(file);
    void *bytes = garbage(size);
    require(fseek(file, 0, SEEK_SET) == 0 && fread(bytes, 1, size, file) == size &&
                fclose(file) == 0,
            path);
    return bytes;
}

#ifdef WITH_PLUGIN
static void check(const xp_error *error)
{
    require(!error, error ? error->message : "");
}

static int run(const char *mode)
{
    xh_registry *registry;
    const xh_device *on;
    xp_executable *model;
    xp_executable_info info = {sizeof info};
    check(xh_registry_create(&registry));
    check(xh_registry_discover(registry, NULL));
    check(xh_registry_open(registry, "cpu", &on));
    check(xh_compile_file(on, getenv("MODEL"), &model));
    check(on->plugin->launch->describe_executable(model, &info));
    check(xh_run(on, model, argument_count, arguments, result_count, results));
    if (strcmp(mode, "plugin") == 0)
        return 0;
    xp_execute_into_args args = {sizeof args,
                                 on->device,
                                 argument_count,
                                 result_count,
                                 arguments,
                                 results,
                                 garbage(info.workspace_size)};
    allocation_count = 0;
    check(on->plugin->launch->execute_into(model, &args));
    return allocation_count ? FAILED : 0;
}
#else
typedef struct {
    void (*task)(void *data, int index);
    void *data;
    int index;
} Call;

static void *make_call(void *context)
{
    const Call *call = context;
    call->task(call->data, call->index);
    return NULL;
}

static void run_on_new_threads(void *context, int count, void (*task)(void *data, int index),
                               void *data)
{
    pthread_t threads[THREADS];
    Call calls[THREADS];
    require(count <= THREADS && context == workspace, "the tasks are not as promised");
    for (int i = 0; i < count; i++) {
        calls[i] = (Call){task, data, i};
        require(pthread_create(&threads[i], NULL, make_call, &calls[i]) == 0, "no thread");
    }
    for (int i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
}

static int run(const char *mode)
{
    if (strcmp(mode, "threads") == 0)
        return model_run_parallel(arguments, results, workspace,
                                  &(xla_exec_threads){THREADS, run_on_new_threads, workspace});
    if (strcmp(mode, "pool") == 0) {
        xla_exec_threads *pool = xla_exec_pool_create(THREADS);
        int code = model_run_parallel(arguments, results, workspace, pool);
        xla_exec_pool_destroy(pool);
        return code;
    }
    if (strcmp(mode, "confined") == 0) {
        prctl(SET_MDWE, 1, 0, 0, 0); /* Linux has it from 6.3 on, and what follows is stricter */
        require(prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT) == 0, "no seccomp");
    }
    allocation_count = 0;
    int code = model_run(arguments, results, workspace);
    return allocation_count && !code ? FAILED : code;
}
#endif

int main(int argc, char **argv)
{
    size_t sizes[MOST_ARRAYS];
    int word = 3;
    require(argc > 3 && argc < MOST_ARRAYS, "the command is too short or too long");
    workspace = garbage(strtoul(argv[2], NULL, 10));
    for (; strcmp(argv[word], "--") != 0; word++, result_count++) {
        sizes[result_count] = strtoul(argv[word], NULL, 10);
        results[result_count] = garbage(sizes[result_count]);
    }
    while (++word < argc)
        arguments[argument_count++] = read_file(argv[word]);
    int code = run(argv[1]);
    for (int i = 0; i < result_count && code == 0; i++)
        code = write(STDOUT_FILENO, results[i], sizes[i]) == (ssize_t)sizes[i] ? 0 : FAILED;
    if (strcmp(argv[1], "confined") == 0)
        syscall(SYS_exit, code); /* the one way out that is left */
    return code;
}
