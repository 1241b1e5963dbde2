# Sourced by ./dev. Installs parka in each way that the docs offer, outside the checkout, and uses every install.

# Takes what is being checked, the text that is right, and the text that came.
expect() { [[ $3 == "$2" ]] || die "$1: expected '$2', but got '$3'"; }

# The working tree as a repository of its own, so that changes count before they are committed.
copy_source() {
    mkdir "$1"
    git ls-files -z --cached --others --exclude-standard | tar -c --null -T - --ignore-failed-read | tar -x -C "$1"
    git -C "$1" init --quiet --initial-branch main
    git -C "$1" add --all
    git -C "$1" -c user.name=dev -c user.email= commit --quiet --no-gpg-sign --message copy
}

# Takes the prefix of an install.
check_command() {
    local parka=$1/bin/parka table=$1.trips script
    printf 'id,fare\n1,2.5\n2,4\n' | "$parka" upsert "$table" - --key id --type mor
    printf 'id,fare\n1,3.5\n' | "$parka" upsert "$table" -
    expect "the command of $1" $'id,fare\n1,3.5' "$("$parka" read "$table" --where 'id = 1' --format csv)"
    for script in bash-completion/completions/parka zsh/site-functions/_parka fish/vendor_completions.d/parka.fish; do
        expect "$script" "$("$parka" completion "${script%%[-/]*}")" "$(<"$1/share/$script")"
    done
}

check_package() {
    "$1/bin/python" - "$1.trips" <<'PYTHON'
import importlib.resources, sys
import pyarrow as pa
import parka

assert parka.__file__.startswith(sys.prefix) and importlib.resources.files(parka).joinpath("py.typed").is_file()
copy = parka.HudiTable.create(sys.argv[1] + ".copy", parka.HudiTable(sys.argv[1]).schema, record_key="id")
copy.append(parka.HudiTable(sys.argv[1]).read_snapshot())
copy.upsert(pa.table({"id": [2], "fare": [5.0]}))
assert copy.read_snapshot().to_arrow().sort_by("id").to_pydict() == {"id": [1, 2], "fare": [3.5, 5.0]}
PYTHON
}

# Takes examples/upsert.c as a program.
check_example() {
    local wanted=$'trip 1 cost 14.00\ntrip 3 cost 30.00\ntrip 4 cost 21.00'
    expect "$1" "$wanted" "$("$1" "$1.fares" | grep '^trip' | sort)"
}

check_cmake_install() {
    local prefix=$PWD/prefix library
    say "cmake --install"
    cmake -S source -B source/build -G Ninja >/dev/null
    cmake --build source/build >/dev/null
    cmake --install source/build --prefix "$prefix" >/dev/null
    rm -rf source/build
    check_command "$prefix"

    library=$(find "$prefix" -name libparka.so)
    expect "the library's exports" "$(grep -oP '^PARKA_API .*?\K\bparka_\w+(?=\()' source/include/parka.h | sort)" \
        "$(nm --dynamic --defined-only --format=just-symbols "$library" | sort)"

    say "The C example, through pkg-config and through find_package"
    local flags
    read -ra flags < <(PKG_CONFIG_PATH=${library%/*}/pkgconfig pkg-config --cflags --libs parka)
    cc -std=c11 -pedantic-errors source/examples/upsert.c "${flags[@]}" -o upsert
    LD_LIBRARY_PATH=${library%/*} check_example ./upsert
    cmake -S source/examples -B examples -G Ninja -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
    cmake --build examples >/dev/null
    check_example examples/upsert
}

# Takes a folder for a new virtual environment, and then pip's arguments.
install_afresh() {
    python -m venv "$1"
    "$1/bin/pip" install --quiet --disable-pip-version-check --no-compile \
        --constraint source/tools/constraints.txt "${@:2}"
    check_command "$1"
    check_package "$1"
}

check_git_install() {
    say "pip install git+file://..."
    install_afresh "$PWD/from-git" "git+file://$PWD/source"
}

# Takes the folder that the wheel is left in.
check_wheel() {
    local wheel program
    say "A wheel that holds its libraries"
    python -m pip wheel --quiet --disable-pip-version-check --no-deps --wheel-dir built ./source
    auditwheel repair --wheel-dir repaired built/*.whl 2>repair.log || die "$(<repair.log)"
    wheel=$(echo repaired/*.whl)
    install_afresh "$PWD/from-wheel" "${wheel}[sql]"
    # This machine has the libraries too, so running proves nothing about where they come from.
    for program in parka/_native.abi3.so parka.scripts/parka; do
        expect "the system libraries that $program needs" "" "$(ldd from-wheel/lib/python3*/site-packages/$program 2>&1 |
            grep -vE 'parka\.libs/|^\s(linux-vdso|\S*/ld-linux|lib(c|m|z|dl|pthread|gcc_s)\.so)')"
    done
    # The environment is not active, so the command has to find its own Python.
    expect "SQL" $'fare\n7.5' "$(from-wheel/bin/parka sql "SELECT sum(fare) AS fare FROM 'from-wheel.trips'" --format csv)"
    mkdir -p "$1"
    cp "$wheel" "$1"
    say "The wheel is in $1"
}

check_installs() {
    local dist=$PWD/dist
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    copy_source "$scratch/source"
    cd "$scratch"
    unset PYTHONPATH PARKA_PYTHON
    # Each build lies in build/ of its own copy of the source, so ccache compiles the library once for all three.
    export TMPDIR=$scratch CCACHE_BASEDIR=$scratch CMAKE_C_COMPILER_LAUNCHER=ccache SKBUILD_BUILD_DIR=build
    export CC=${CC:-cc} CCACHE_DIR=${CCACHE_DIR:-$scratch/ccache}
    check_cmake_install
    check_git_install
    check_wheel "$dist"
}
