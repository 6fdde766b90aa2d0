#include "common/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>

#include "base/file_tree.h"

TestSuite(atomic_file, .init = file_tree_open, .fini = file_tree_close);

static void expect_contents(const char *path, const char *expected)
{
    char contents[64] = "";
    int file = open(path, O_RDONLY | O_NONBLOCK);
    cr_assert(file >= 0 && read(file, contents, sizeof contents - 1) >= 0);
    close(file);
    cr_expect_str_eq(contents, expected);
}

static void expect_no_draft(void)
{
    glob_t found;
    cr_expect_eq(glob("*.part", 0, NULL, &found), GLOB_NOMATCH);
    globfree(&found);
}

Test(atomic_file, shows_each_of_two_writers_only_when_it_commits)
{
    file_tree_write("file", "old");
    AtomicFile first, second;
    cr_assert_eq(atomic_file_open("file", &first), 0);
    cr_assert_eq(atomic_file_open("file", &second), 0);
    cr_assert_eq(write(first.descriptor, "first", 5), 5);
    cr_assert_eq(write(second.descriptor, "second", 6), 6);
    expect_contents("file", "old");
    cr_assert_eq(atomic_file_commit(&second), 0);
    expect_contents("file", "second");
    cr_assert_eq(atomic_file_commit(&first), 0);
    expect_contents("file", "first");
    expect_no_draft();
}

Test(atomic_file, keeps_the_earlier_file_when_a_write_fails)
{
    file_tree_write("file", "old");
    struct rlimit usual;
    cr_assert_eq(getrlimit(RLIMIT_FSIZE, &usual), 0);
    signal(SIGXFSZ, SIG_IGN);
    cr_assert_eq(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max}), 0);
    int error = atomic_file_write("file", "too long", 8);
    setrlimit(RLIMIT_FSIZE, &usual);
    cr_expect_eq(error, EFBIG);
    expect_contents("file", "old");
    expect_no_draft();
}

Test(atomic_file, keeps_links_and_permissions)
{
    file_tree_write("file", "old");
    cr_assert(chmod("file", 0640) == 0 && symlink("file", "link") == 0);
    cr_assert_eq(atomic_file_write("link", "new", 3), 0);
    expect_contents("file", "new");
    struct stat facts;
    cr_expect(lstat("link", &facts) == 0 && S_ISLNK(facts.st_mode));
    cr_expect(stat("file", &facts) == 0 && (facts.st_mode & ACCESSPERMS) == 0640);
}

Test(atomic_file, writes_into_a_pipe)
{
    cr_assert_eq(mkfifo("pipe", 0600), 0);
    int keeper = open("pipe", O_RDONLY | O_NONBLOCK); /* the pipe is emptied without a reader */
    cr_assert_eq(atomic_file_write("pipe", "through", 7), 0);
    expect_contents("pipe", "through");
    close(keeper);
}
