/* The plugin as a guest of a process that forks, exits, unloads it or confines it. */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <locale.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "hosts/abi/fixture.h"

TestSuite(process, .timeout = 120);

enum { EXIT_UNSUPPORTED = 77 };

/* A child must not talk to Criterion, so it reports by its exit status alone. */
static void must(xp_error *error)
{
    if (error) {
        fprintf(stderr, "%s\n", error->message);
        _exit(1);
    }
}

static int in_a_child(void (*body)(void))
{
    int status;
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        body();
        _exit(0);
    }
    cr_assert(child > 0 && waitpid(child, &status, 0) == child);
    cr_assert(WIFEXITED(status), "the child ended by signal %d", WTERMSIG(status));
    return WEXITSTATUS(status);
}

static xp_stream *stream;

/* It uses the thread pool, the pool of pages and, if there is one, the stream. */
static void run_a_large_program(void)
{
    enum { COUNT = 1 << 19 };
    xp_compile_args source = source_of(ENTRY("i = f32[524288] iota(), iota_dimension=0\n"
                                             "half = f32[] constant(0.5)\n"
                                             "halves = f32[524288] broadcast(half), dimensions={}\n"
                                             "ROOT z = f32[524288] multiply(i, halves)\n"));
    xp_execute_args call = {sizeof call, device, .stream = stream};
    xp_executable *executable;
    xp_buffer *result;
    static float values[COUNT];
    values[COUNT - 1] = 0;
    must(launch->compile(platform, &source, &executable));
    must(launch->execute(executable, &call, &result));
    must(transfer->from_device(result, &(xp_literal){XP_F32, DIMS(COUNT), values}));
    must(executor->synchronize_device(device));
    transfer->release_buffer(result);
    launch->release_executable(executable);
    if (values[COUNT - 1] != (COUNT - 1) * 0.5f)
        _exit(1);
}

static int count_entries(const char *path)
{
    DIR *folder = opendir(path);
    int count = 0;
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

/* The system lists a thread for a moment after it has been joined. */
static bool has_threads(int count)
{
    for (int i = 0; i < 2000 && count_entries("/proc/self/task") != count; i++)
        usleep(1000);
    return count_entries("/proc/self/task") == count;
}

static void run_and_close(void)
{
    run_a_large_program();
    fixture_close();
}

Test(process, a_child_of_fork_runs_programs_on_what_it_inherits)
{
    fixture_open();
    stream = new_stream();
    for (int i = 0; i < 10; i++) {
        run_a_large_program();
        cr_assert_eq(in_a_child(run_and_close), 0);
    }
    run_and_close();
}

static xp_executable *endless;
static xp_buffer *vector;

static void exit_while_busy(void)
{
    xp_execute_args call = {sizeof call, device, 1, &vector, stream};
    static xp_buffer *results[2];
    run_a_large_program();
    must(launch->execute(endless, &call, &results[0]));
    must(launch->execute(endless, &call, &results[1]));
    usleep(10000);
    exit(0);
}

Test(process, exit_is_clean_with_work_in_flight)
{
    fixture_open();
    stream = new_stream();
    endless = compile(endless_program);
    vector = upload(VECTOR(FLOATS(1, 2, 3, 4)));
    cr_assert_eq(in_a_child(exit_while_busy), 0);
    fixture_close();
}

Test(process, unloading_leaves_no_thread_file_or_code_behind)
{
    int threads = count_entries("/proc/self/task"), files = count_entries("/proc/self/fd");
    for (int i = 0; i < 20; i++) {
        fixture_open();
        stream = new_stream();
        cr_assert(has_threads(threads), "a thread started before it was needed");
        run_and_close();
        cr_assert_null(dlopen(PLUGIN_PATH, RTLD_NOW | RTLD_NOLOAD));
        cr_assert(has_threads(threads) && count_entries("/proc/self/fd") == files);
    }
    /* No handler for fork() points into the library that is gone. */
    cr_assert_eq(in_a_child((void (*)(void))getpid), 0);
}

static FILE *messages;

/* No memory may become executable by mprotect(), nor by `call`. */
static void run_without(int call)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 1, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){COUNT_OF(rules), rules}) !=
            0)
        _exit(EXIT_UNSUPPORTED);
    dup2(fileno(messages), STDERR_FILENO);
    run_a_large_program();
    run_a_large_program();
}

/* What systemd's MemoryDenyWriteExecute does, to this process alone. */
static void run_with_code_only_from_files(void)
{
    run_without(SYS_mprotect);
}

static void run_with_no_executable_memory(void)
{
    run_without(SYS_mmap);
}

Test(process, code_is_mapped_from_a_file_where_written_pages_may_not_run)
{
    char text[1024] = "";
    fixture_open();
    messages = tmpfile();
    int status = in_a_child(run_with_code_only_from_files);
    if (status == EXIT_UNSUPPORTED)
        cr_skip_test("this system has no seccomp");
    cr_assert(pread(fileno(messages), text, sizeof text - 1, 0) == 0 && status == 0, "%s", text);
    fclose(messages);
    fixture_close();
}

Test(process, the_evaluator_takes_over_with_one_warning_where_code_is_forbidden)
{
    char text[1024] = "";
    fixture_open();
    messages = tmpfile();
    int status = in_a_child(run_with_no_executable_memory);
    if (status == EXIT_UNSUPPORTED)
        cr_skip_test("this system has no seccomp");
    cr_assert(pread(fileno(messages), text, sizeof text - 1, 0) > 0 && status == 0, "%s", text);
    cr_assert(strstr(text, "warning") && strstr(text, "evaluator"));
    cr_assert_eq(strchr(text, '\n'), text + strlen(text) - 1, "%s", text);
    fclose(messages);
    fixture_close();
}

static xp_error *find_number(void *is_found, const void *bytes, size_t size)
{
    *(bool *)is_found |= memmem(bytes, size, "2.25", 4) != NULL;
    return NULL;
}

/* Builds a locale that differs from C only in its decimal comma. */
static bool enter_comma_locale(void)
{
    char folder[] = "/tmp/locale-XXXXXX", command[512];
    cr_assert(mkdtemp(folder) && setenv("LOCPATH", folder, 1) == 0);
    snprintf(
        command, sizeof command,
        "cd %s && printf 'LC_NUMERIC\\ndecimal_point \",\"\\nthousands_sep \".\"\\ngrouping 3\\n"
        "END LC_NUMERIC\\n' >source && printf 'CHARMAP\\n<U002C> \\\\x2c\\n<U002E> \\\\x2e\\nEND "
        "CHARMAP\\n' >map"
        " && localedef -c -f ./map -i ./source ./comma 2>/dev/null",
        folder);
    bool is_entered = system(command) != -1 && setlocale(LC_NUMERIC, "comma");
    snprintf(command, sizeof command, "rm -r %s", folder);
    cr_assert_eq(system(command), 0);
    return is_entered;
}

Test(process, a_decimal_comma_in_the_host_changes_nothing)
{
    static const char *const programs[] = {
        ENTRY(X "c = f32[4] constant({0.5, 2.25, 1e-1, -1.5})\nROOT z = f32[4] multiply(x, c)\n"),
        "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {\n"
        "  %c = stablehlo.constant dense<[0.5, 2.25, 1.0e-1, -1.5]> : tensor<4xf32>\n"
        "  %z = stablehlo.multiply %x, %c : tensor<4xf32>\n  return %z : tensor<4xf32>\n}\n",
    };
    if (!enter_comma_locale())
        cr_skip_test("localedef is missing");
    cr_assert_str_eq(localeconv()->decimal_point, ",");
    fixture_open();
    xp_buffer *x = upload(VECTOR(FLOATS(2, 4, 10, 2)));
    for (int i = 0; i < COUNT_OF(programs); i++) {
        xp_executable *executable = compile(programs[i]);
        bool is_found = false;
        expect_vector(run(executable, NULL, 1, &x), FLOATS(1, 9, 1, -3));
        OK(launch->write_view(executable, XP_VIEW_HLO, find_number, &is_found));
        cr_assert(is_found);
    }
    fixture_close();
}
