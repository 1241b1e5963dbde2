# Sourced by ./dev. Each need_* function installs what is missing, and does nothing if nothing is.

venv=${PARKA_VENV:-$PWD/.venv}
hudi_bundle=hudi-spark3.5-bundle_2.12
hudi_version=1.2.0
old_hudi_version=0.15.0
kafka_version=4.1.2
iceberg_rest_version=1.10.1
debezium_version=3.7.1.Final
trino_version=476
view_artifacts=(io.delta:delta-{spark_2.12,storage}:3.3.2 org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.10.1)
minio_version=2025.01.20.14.49.07
s3a_artifacts=(org.apache.hadoop:hadoop-aws:3.3.4 com.amazonaws:aws-java-sdk-bundle:1.12.262)

say() { printf '==> %s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null; }

die() {
    printf 'dev: %s\n' "$*" >&2
    exit 1
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    else
        have sudo || die "this needs root, and there is no sudo. As root, run: $*"
        sudo "$@"
    fi
}

# Takes Debian's names. "a|b" means b where the release has no a.
install_packages() {
    (($#)) || return 0
    have apt-get || die "install your system's equivalents of these Debian packages, then run this again: ${*%%|*}"
    say "Installing system packages with apt-get: ${*%%|*}"
    as_root apt-get update -qq
    local wanted chosen=()
    for wanted; do
        if apt-get install --simulate "${wanted%%|*}" >/dev/null 2>&1; then
            chosen+=("${wanted%%|*}")
        else
            chosen+=("${wanted##*|}")
        fi
    done
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${chosen[@]}" >/dev/null
}

# For commands that are named like their packages.
need_commands() {
    local name missing=()
    for name; do have "$name" || missing+=("$name"); done
    install_packages "${missing[@]}"
}

# Prints a Python that is new enough, can make a virtual environment and has its headers.
find_python() {
    local name
    for name in "$venv/bin/python" python3 python3.{11..15}; do
        "$name" - 2>/dev/null <<'EOF' || continue
import ensurepip, os, sys, sysconfig
sys.exit(sys.version_info < (3, 11) or not os.path.exists(sysconfig.get_path("include") + "/Python.h"))
EOF
        echo "$name"
        return 0
    done
    return 1
}

need_build_tools() {
    local missing=() pair python
    for pair in cc:gcc cmake:cmake ninja:ninja-build pkg-config:pkg-config; do
        have "${pair%:*}" || missing+=("${pair#*:}")
    done
    cc -E - <<<'#include <stdio.h>' >/dev/null 2>&1 || missing+=(libc6-dev)
    for pair in libdeflate:libdeflate libzstd:libzstd snappy:libsnappy liblz4:liblz4 libxxhash:libxxhash \
        libmd:libmd jansson:libjansson zlib:zlib1g rdkafka:librdkafka libcurl:libcurl4-openssl libcrypto:libssl \
        expat:libexpat1 libmicrohttpd:libmicrohttpd libpq:libpq cmocka:libcmocka; do
        pkg-config --exists "${pair%:*}" 2>/dev/null || missing+=("${pair#*:}-dev")
    done
    find_python >/dev/null || missing+=(python3-venv python3-dev ca-certificates)
    install_packages "${missing[@]}"
    # Ubuntu 22.04's own Python is too old.
    find_python >/dev/null || install_packages python3.11-venv python3.11-dev
    python=$(find_python) || die "parka needs Python 3.11 or later, with venv and its headers"

    if [[ ! -x $venv/bin/pip ]]; then
        say "Making a virtual environment in $venv"
        "$python" -m venv "$venv"
    fi
    export PATH=$venv/bin:$PATH
}

# Takes a name for the group, and then pip's arguments.
need_python_packages() {
    local stamp=$venv/parka-$1.stamp wanted
    shift
    wanted="$* $(cksum <tools/constraints.txt)"
    [[ -f $stamp && $(<"$stamp") == "$wanted" ]] && return 0
    say "Installing Python packages into $venv: $*"
    python -m pip install --quiet --disable-pip-version-check --use-pep517 --constraint tools/constraints.txt "$@"
    echo "$wanted" >"$stamp"
}

# The benchmark's peers want versions that clash, so each has a virtual environment of its own in build/peers.
need_peers() {
    local name packages folder
    export PARKA_PEERS=${PARKA_PEERS:-$PWD/build/peers}
    while read -r name packages; do
        folder=$PARKA_PEERS/$name
        [[ -f $folder/stamp && $(<"$folder/stamp") == "$packages" ]] && continue
        say "Installing into $folder: $packages"
        python -m venv --without-pip "$folder"
        # Unquoted, since it is a list.
        python -m pip --python "$folder/bin/python" install --quiet --disable-pip-version-check --no-compile $packages
        echo "$packages" >"$folder/stamp"
    done < <(grep -v '^#' bench/peers.txt)
}

# Prints the home of a Java of this major version.
find_java() {
    local home on_path=
    if have java; then on_path=$(readlink -f "$(command -v java)"); fi
    for home in "${JAVA_HOME:-}" "${on_path%/bin/java}" /usr/lib/jvm/*; do
        grep -qs "^JAVA_VERSION=\"$1[.\"]" "$home/release" && [[ -x $home/bin/java ]] || continue
        echo "$home"
        return 0
    done
    return 1
}

# Spark 3.5 is made for Java 17. Releases that no longer package it get 21.
need_java() {
    find_java 17 >/dev/null || { ! apt-get install --simulate openjdk-17-jre-headless && find_java 21; } >/dev/null 2>&1 ||
        install_packages 'openjdk-17-jre-headless|openjdk-21-jre-headless'
    JAVA_HOME=$(find_java 17 || find_java 21) || die "Spark and Kafka need Java 17; set JAVA_HOME to it"
    export JAVA_HOME
}

# The tests run their own Java programs from source.
need_java_compiler() {
    need_java
    [[ -x $JAVA_HOME/bin/javac ]] || install_packages 'openjdk-17-jdk-headless|openjdk-21-jdk-headless'
}

# Takes the name of the variable that points at the jar, and Hudi's release.
need_hudi_bundle() {
    local variable=$1 release=$2 folder=$PWD/build/jars
    if [[ -n ${!variable:-} ]]; then
        [[ -f ${!variable} ]] || die "$variable names ${!variable}, which is no file"
        return 0
    fi
    local jar=$folder/$hudi_bundle-$release.jar
    export "$variable=$jar"
    [[ -f $jar ]] && return 0
    have mvn || install_packages maven
    say "Fetching the Spark bundle of Hudi $release with Maven into $folder"
    # By way of another folder, so that an interrupted copy is never taken for the jar.
    mvn --quiet --batch-mode dependency:copy -Dartifact="org.apache.hudi:$hudi_bundle:$release" \
        -DoutputDirectory="$folder/partial" -Dmdep.overWriteReleases=true
    mv "$folder/partial/${jar##*/}" "$jar"
}

need_spark() {
    need_java
    need_hudi_bundle PARKA_HUDI_JAR "$hudi_version"
    need_hudi_bundle PARKA_OLD_HUDI_JAR "$old_hudi_version"
}

# Where it cannot be installed, its tests are skipped, which CI counts as a failure.
need_minio() {
    local folder=$PWD/build/minio
    [[ -n ${PARKA_MINIO:-} ]] && return 0
    if [[ ! -x $folder/bin/minio ]] && have micromamba; then
        say "Installing conda-forge's MinIO with micromamba into $folder"
        micromamba create --yes --quiet --prefix "$folder" --channel conda-forge "minio-server=$minio_version" || true
    fi
    if [[ -x $folder/bin/minio ]]; then
        export PARKA_MINIO=$folder/bin/minio
    else
        say "Skipping what needs S3: install micromamba, or set PARKA_MINIO to MinIO's server"
    fi
}

# Takes a folder, and Maven's artifacts. The folder appears when it has them, without what they depend on.
copy_artifacts() {
    local folder=$1 artifact
    shift
    have mvn || install_packages maven
    for artifact; do
        mvn --quiet --batch-mode dependency:copy -Dartifact="$artifact" -DoutputDirectory="$folder.partial" \
            -Dmdep.overWriteReleases=true
    done
    mv "$folder.partial" "$folder"
}

# What Spark needs to reach s3a://.
need_s3a() {
    [[ -n ${PARKA_S3A_JARS:-} ]] && return 0
    export PARKA_S3A_JARS=$PWD/build/jars/s3a
    [[ -d $PARKA_S3A_JARS ]] && return 0
    say "Fetching Hadoop's S3A with Maven into $PARKA_S3A_JARS"
    copy_artifacts "$PARKA_S3A_JARS" "${s3a_artifacts[@]}"
}

# What Spark needs to read Delta and Iceberg.
need_view_jars() {
    [[ -n ${PARKA_VIEW_JARS:-} ]] && return 0
    export PARKA_VIEW_JARS=$PWD/build/jars/views
    [[ -d $PARKA_VIEW_JARS ]] && return 0
    say "Fetching Delta and Iceberg for Spark with Maven into $PARKA_VIEW_JARS"
    copy_artifacts "$PARKA_VIEW_JARS" "${view_artifacts[@]}"
}

# Trino's server, of 820 MB, and the newer Java that it needs.
need_trino() {
    local java=$PWD/build/java-25 download=$PWD/build/jars/trino-download
    if ! PARKA_TRINO_JAVA_HOME=$(JAVA_HOME=${PARKA_TRINO_JAVA_HOME:-$java/lib/jvm} find_java 25); then
        have micromamba || die "Trino needs Java 25; set PARKA_TRINO_JAVA_HOME to it, or install micromamba"
        say "Installing conda-forge's Java 25 with micromamba into $java"
        micromamba create --yes --quiet --prefix "$java" --channel conda-forge openjdk=25
        PARKA_TRINO_JAVA_HOME=$java/lib/jvm
    fi
    export PARKA_TRINO_JAVA_HOME PARKA_TRINO=${PARKA_TRINO:-$PWD/build/jars/trino-server-$trino_version}
    [[ -d $PARKA_TRINO ]] && return 0
    say "Fetching Trino with Maven into $PARKA_TRINO"
    rm -rf "$download"
    copy_artifacts "$download" "io.trino:trino-server:$trino_version:tar.gz"
    tar --extract --file "$download/trino-server-$trino_version.tar.gz" --directory "$download"
    mv "$download/trino-server-$trino_version" "$PARKA_TRINO"
    rm -r "$download"
}

# Takes a folder, and artifacts as group:name:version[:classifier]. The folder appears when it has them and all that
# they need.
fetch_jars() {
    local folder=$1 partial=$1.partial artifact group name version classifier
    shift
    have mvn || install_packages maven
    rm -rf "$partial"
    mkdir -p "$partial"
    {
        echo '<project><modelVersion>4.0.0</modelVersion>'
        echo '<groupId>parka</groupId><artifactId>jars</artifactId><version>1</version><dependencies>'
        for artifact; do
            IFS=: read -r group name version classifier <<<"$artifact"
            echo "<dependency><groupId>$group</groupId><artifactId>$name</artifactId><version>$version</version>"
            echo "${classifier:+<classifier>$classifier</classifier>}</dependency>"
        done
        echo '</dependencies></project>'
    } >"$partial/pom.xml"
    mvn --quiet --batch-mode --file "$partial/pom.xml" dependency:copy-dependencies -DoutputDirectory="$partial"
    mv "$partial" "$folder"
}

need_kafka() {
    need_java
    need_commands openssl
    if [[ -n ${PARKA_KAFKA_LIBS:-} ]]; then
        [[ -d $PARKA_KAFKA_LIBS ]] || die "PARKA_KAFKA_LIBS names $PARKA_KAFKA_LIBS, which is no folder"
        return 0
    fi
    export PARKA_KAFKA_LIBS=$PWD/build/jars/kafka-$kafka_version
    [[ -d $PARKA_KAFKA_LIBS ]] && return 0
    say "Fetching the Kafka broker with Maven into $PARKA_KAFKA_LIBS"
    fetch_jars "$PARKA_KAFKA_LIBS" "org.apache.kafka:kafka_2.13:$kafka_version"
}

# The Hive Metastore comes with pyspark. Iceberg's REST test server is in the jar of Iceberg's own tests.
need_catalogs() {
    need_java_compiler
    export PARKA_ICEBERG_REST_LIBS=${PARKA_ICEBERG_REST_LIBS:-$PWD/build/jars/iceberg-rest-$iceberg_rest_version}
    [[ -d $PARKA_ICEBERG_REST_LIBS ]] && return 0
    say "Fetching Iceberg's REST test server with Maven into $PARKA_ICEBERG_REST_LIBS"
    fetch_jars "$PARKA_ICEBERG_REST_LIBS" org.apache.iceberg:iceberg-core:"$iceberg_rest_version"{,:tests} \
        org.eclipse.jetty:jetty-servlet:11.0.26 org.xerial:sqlite-jdbc:3.50.3.0
}

need_postgres() {
    compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null || install_packages postgresql
}

need_newest_postgres() {
    local folder=$PWD/build/postgres
    [[ -n ${PARKA_POSTGRES:-} ]] && return 0
    if [[ ! -x $folder/bin/initdb ]]; then
        have micromamba || die "this needs micromamba, or the folder of PostgreSQL's programs in PARKA_POSTGRES"
        say "Installing conda-forge's newest PostgreSQL with micromamba into $folder"
        micromamba create --yes --quiet --prefix "$folder" --channel conda-forge postgresql
    fi
    export PARKA_POSTGRES=$folder/bin
}

# Debezium's connector, and the PostgreSQL that it reads.
need_debezium() {
    need_kafka
    need_postgres
    need_java_compiler
    export PARKA_DEBEZIUM_LIBS=${PARKA_DEBEZIUM_LIBS:-$PWD/build/jars/debezium-$debezium_version}
    [[ -d $PARKA_DEBEZIUM_LIBS ]] && return 0
    say "Fetching Debezium with Maven into $PARKA_DEBEZIUM_LIBS"
    fetch_jars "$PARKA_DEBEZIUM_LIBS" io.debezium:debezium-{embedded,connector-postgres}:"$debezium_version"
}
