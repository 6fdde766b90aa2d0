# Fails if an include points up the layers or across one, if a folder has grown too large, or
# if the plugin goes around base/os.h.
#
# Folders that share a layer do not know each other. common/ is in no layer: anything may include
# it, and it includes nothing else of the project's. Only cpu/x86 and cpu/arm64 know their
# instruction sets.

BEGIN {
    MOST_FILES = 25
    count = split("base;hlo;eval kir;import passes emit plan;fusion;runtime;cpu gpu;" \
                  "compiler;graph;hosts", layers, ";")
    for (level = 1; level <= count; level++) {
        split(layers[level], folders, " ")
        for (i in folders)
            level_of[folders[i]] = level
    }
}

function refuse(reason) {
    print FILENAME ":" FNR ": " reason
    failed = 1
}

FNR == 1 {
    folder = FILENAME
    sub(/\/[^\/]*$/, "", folder)
    if (++files_in[folder] == MOST_FILES + 1)
        refuse(folder " holds more than " MOST_FILES " C files")
    split(FILENAME, path, "/")
    from = path[1] == "plugin" ? path[2] : path[1]
    if (path[1] == "plugin" && !(from in level_of))
        refuse(from " is in no layer")
}

path[1] == "plugin" && FILENAME !~ /^plugin\/cpu\/arm64\// &&
    /^# *include *["<](cpu\/arm64\/|arm_neon\.h)|__aarch64__/ {
    refuse("only cpu/arm64 may know this instruction set")
}

path[1] == "plugin" && FILENAME !~ /^plugin\/cpu\/x86\// {
    if (/^# *include *["<](cpu\/x86\/|Zydis\/|cpuid\.h|[a-z0-9]*intrin\.h)/)
        refuse("only cpu/x86 may include this")
    else if (/__x86_64__|__builtin_(ia32|cpu)_|__attribute__\(\(target/)
        refuse("only cpu/x86 may know the instruction set")
}

/^# *include *<(dlfcn|sched|time|linux\/.*|sys\/(mman|syscall|sysinfo))\.h>/ &&
    path[1] == "plugin" && folder != "plugin/base/os" {
    refuse("ask the operating system through base/os.h")
}

/^# *include *["<]/ && from != "tests" {
    split($0, quoted, /["<>]/)
    split(quoted[2], included, "/")
    to = included[1]
    if (to == "..")
        refuse("an include must not climb out of its folder")
    else if (from == "common" && to != from && $0 ~ /"/)
        refuse("common may include only the C library")
    else if (!(to in level_of) || to == from)
        next
    else if (!(from in level_of))
        refuse(from " may see the plugin only through abi/")
    else if (level_of[to] > level_of[from])
        refuse(from " includes " to ", which lies above it")
    else if (level_of[to] == level_of[from])
        refuse(from " and " to " must not know each other")
}

END { exit failed }
