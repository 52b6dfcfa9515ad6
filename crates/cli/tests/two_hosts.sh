# Runs its arguments on two MPI ranks that can reach each other only by TCP. Start it in network and UTS
# namespaces of its own. Rank 1 leaves its process id in far.pid.
set -eu

hostname near
ip link set lo up
unshare --net --uts sh -c 'hostname far; ip link set lo up; : > far.ready; exec sleep 600' 2>/dev/null &
host=$!
trap 'kill $host; rm far.ready' EXIT
until [ -e far.ready ]; do sleep 0.01; done
ip link add near type veth peer name far netns $host
ip address add 192.0.2.1/24 dev near
ip link set near up
nsenter --target $host --net sh -c 'ip address add 192.0.2.2/24 dev far; ip link set far up'

# This takes the place of ssh.
printf '#!/bin/sh\nshift\nexec nsenter --target %s --net --uts sh -c "$*"\n' $host > enter
chmod +x enter
mpirun --allow-run-as-root --timeout 300 --bind-to none --oversubscribe --host 192.0.2.1,192.0.2.2 -n 2 \
    --mca plm_rsh_agent "$PWD/enter" --mca pml ob1 --mca btl self,tcp --mca mpi_yield_when_idle 1 \
    --mca btl_tcp_if_include 192.0.2.0/24 --mca oob_tcp_if_include 192.0.2.0/24 \
    sh -c '[ "$OMPI_COMM_WORLD_RANK" = 0 ] || echo $$ > far.pid; exec "$@"' rank "$@"
