# shellcheck shell=bash source-path=SCRIPTDIR
# What `up` and `down` share: folders, installation, and the life of a process.
#
# NAME/server.sh describes one server by three functions:
#   NAME_install   fetch whatever is missing
#   NAME_start     start what is not running, and return once the server has done real work
#   NAME_env       print the line that points Tideline at it
# A server keeps its data, logs and process ids in $state/NAME.

stack=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd -P)
state=${STACK_DIR:-$(cd "$stack/../.." && pwd -P)/.stack}
state=$(realpath -m "$state")
cache=${XDG_CACHE_HOME:-$HOME/.cache}/tideline-stack
servers=(kafka hdfs clickhouse redis s3 yarn kdc)

# shellcheck source=settings.env
source "$stack/settings.env"
# shellcheck source=kafka/server.sh
source "$stack/kafka/server.sh"
# shellcheck source=hdfs/server.sh
source "$stack/hdfs/server.sh"
# shellcheck source=clickhouse/server.sh
source "$stack/clickhouse/server.sh"
# shellcheck source=redis/server.sh
source "$stack/redis/server.sh"
# shellcheck source=s3/server.sh
source "$stack/s3/server.sh"
# shellcheck source=yarn/server.sh
source "$stack/yarn/server.sh"
# shellcheck source=kdc/server.sh
source "$stack/kdc/server.sh"

say() { printf '%s\n' "$*" >&2; }
have() { command -v "$1" >/dev/null; }

die() {
	say "error: $*"
	exit 1
}

# die_with_log LOG MESSAGE
die_with_log() {
	say "error: $2. The end of $1:"$'\n'"$(tail -n 25 "$1" | cut -c 1-300 | sed 's/^/    /')"
	exit 1
}

# logged LOG COMMAND… runs the command quietly, and shows its output if it fails.
logged() {
	local log=$1
	shift
	"$@" >>"$log" 2>&1 </dev/null || die_with_log "$log" "$(basename "$1") failed"
}

# for_each_server FUNCTION [NAME…] calls the function for each server (by default, all), in parallel.
for_each_server() {
	local action=$1 name job jobs=() failed=0
	shift
	(($#)) || set -- "${servers[@]}"
	for name; do
		[[ $name =~ ^[a-z0-9]+$ && " ${servers[*]} " == *" $name "* ]] ||
			die "no server is called '$name'; choose from: ${servers[*]}"
	done
	mkdir -p "$state" "$cache"
	for name; do
		(
			flock 9 # one `up` or `down` at a time works on a server
			"$action" "$name"
		) 9>"$state/$name.lock" &
		jobs+=($!)
	done
	for job in "${jobs[@]}"; do wait "$job" || failed=1; done
	return "$failed"
}

# extra SERVER prints the settings that a user has put in the file `extra` of its folder.
extra() { [[ ! -f $state/$1/extra ]] || cat "$state/$1/extra"; }

# nodes SERVER prints how many brokers or DataNodes it has: STACK_NODES when its data was made.
nodes() { cat "$state/$1/nodes"; }

settle_nodes() {
	[[ ${STACK_NODES:-1} == [13] ]] || die "STACK_NODES must be 1 or 3"
	[[ -f $state/$1/nodes || ! -d $state/$1/data ]] || echo 1 >"$state/$1/nodes"
	[[ -f $state/$1/nodes ]] || echo "${STACK_NODES:-1}" >"$state/$1/nodes"
	[[ ${STACK_NODES:-$(nodes "$1")} == "$(nodes "$1")" ]] ||
		die "$1 in $state was made with STACK_NODES=$(nodes "$1"); run down --wipe $1, or choose another STACK_DIR"
}

# node_name NAME N prints NAME for the first node, then NAME2 and NAME3.
node_name() { if (($2 == 1)); then echo "$1"; else echo "$1$2"; fi; }

# node_port PORT N
node_port() { echo $(($1 + 100 * ($2 - 1))); }

# need COMMAND PACKAGE installs the Debian package unless the command is on PATH.
need() { have "$1" || apt_install "$2"; }

# The health checks run from Java source, which takes a whole JDK.
need_java() { need javac default-jdk-headless; }

can_apt() { have apt-get && ((EUID == 0)); }

apt_install() {
	can_apt || die "install $* (or your system's equivalent), then try again"
	say "installing $*"
	(
		flock 8
		export DEBIAN_FRONTEND=noninteractive
		local install=(apt-get -o DPkg::Lock::Timeout=300 install -y --no-install-recommends "$@")
		"${install[@]}" >"$cache/apt.log" 2>&1 </dev/null && exit
		logged "$cache/apt.log" apt-get update
		logged "$cache/apt.log" "${install[@]}"
	) 8>"$cache/apt.lock"
}

# cached NAME COMMAND… fills $cache/NAME once, by running the command with a folder as its last
# argument. The folder gets its name only when complete, so an interrupted download is not trusted.
cached() {
	local target=$cache/$1
	shift
	(
		flock 7
		[[ -d $target ]] && exit
		say "downloading ${target##*/}"
		rm -rf "$target.part" "$target.log"
		mkdir "$target.part"
		logged "$target.log" "$@" "$target.part"
		mv "$target.part" "$target"
	) 7>"$target.lock"
}

# install_jars SERVER VERSION puts the jars of SERVER/pom.xml into $cache/SERVER-VERSION.
install_jars() {
	[[ -d $cache/$1-$2 ]] && return
	need mvn maven
	cached "$1-$2" copy_jars "$1" "$2"
}

copy_jars() {
	# Before 3.9, two Mavens cannot safely share a local repository.
	flock "$cache/maven.lock" mvn --batch-mode --no-transfer-progress --file "$stack/$1/pom.xml" \
		org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies \
		-Dserver.version="$2" -DincludeScope=runtime -DoutputDirectory="$3"
}

# A process is named SERVER/ROLE, such as hdfs/namenode. Its .pid file holds the process id, and its
# .born file the boot and the clock tick at which it began, which a reused id cannot match.

# birth PID fails if the process has ended, even if its parent has not collected it yet.
birth() {
	local stat fields
	{ read -r stat <"/proc/$1/stat"; } 2>/dev/null || return 1
	read -ra fields <<<"${stat##*) }"
	# A zombie with more than one thread is still exiting, and may hold its ports and locks.
	[[ ${fields[0]} != Z || ${fields[17]} -gt 1 ]] || return 1
	echo "$(</proc/sys/kernel/random/boot_id) ${fields[19]}"
}

running() {
	local born
	[[ -s $state/$1.pid && -s $state/$1.born ]] &&
		born=$(birth "$(<"$state/$1.pid")") && [[ $born == "$(<"$state/$1.born")" ]]
}

listening() { (: <>"/dev/tcp/127.0.0.1/$1") 2>/dev/null; }

# require_free PORT… keeps a health check from passing on somebody else's server.
require_free() {
	local port
	for port; do
		! listening "$port" || die "port $port is taken; free it, or choose another (see $stack/settings.env)"
	done
}

# launch PROCESS COMMAND… starts the command in a session of its own, with none of our locks.
launch() {
	local file=$state/$1
	shift
	[[ ! -f $file.log ]] || mv "$file.log" "$file.previous.log"
	# A script's background job leads no process group, so setsid does not fork and $! is the server.
	(cd "${file%/*}" && exec setsid "$@") >"$file.log" 2>&1 </dev/null 9>&- &
	echo $! >"$file.pid"
	birth $! >"$file.born" || true
	disown
}

# await PROCESS CHECK… repeats the check until it passes, the process ends, or time runs out.
await() {
	local process=$1 timeout=${STACK_TIMEOUT:-180} began=$SECONDS output
	shift
	until output=$("$@" 2>&1 </dev/null); do
		running "$process" || die_with_log "$state/$process.log" "$process has exited"
		if ((SECONDS - began >= timeout)); then
			say "$process: the health check said: $(tail -n 5 <<<"$output")"
			die_with_log "$state/$process.log" "$process is not healthy after $timeout s"
		fi
		sleep 0.3
	done
}

# gone_within SECONDS PROCESS
gone_within() {
	local deadline=$((SECONDS + $1))
	while running "$2"; do
		((SECONDS < deadline)) || return 1
		sleep 0.1
	done
}

# stop PROCESS SIGNAL sends the signal and waits; KILL follows if that is not enough.
stop() {
	local process=$1 pid
	if running "$process"; then
		pid=$(<"$state/$process.pid")
		kill -s "$2" "$pid" 2>/dev/null || true
		kill -s CONT "$pid" 2>/dev/null || true # a frozen process handles no signal
		if ! gone_within 30 "$process"; then
			say "$process ignored SIG$2 for 30 s; killing it"
			kill -s KILL "$pid" 2>/dev/null || true
			gone_within 10 "$process" || die "cannot stop $process (process $pid)"
		fi
	fi
	rm -f "$state/$process.pid" "$state/$process.born"
}
