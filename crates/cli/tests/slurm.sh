# Starts a Slurm cluster of two nodes on loopback, and submits a job that is to outlast its time limit. The file
# ./slow is there until the job is requeued. Start this as root, in network, UTS and PID namespaces of its own, so
# that the daemons end with it. Their files go to ./slurm.
set -eu

hostname localhost
ip link set lo up
# Slurm resolves no IPv4 address on a host that has only 127.0.0.1.
ip address add 127.0.0.2/8 dev lo
home=$PWD/slurm
mkdir -p "$home/state" "$home/one" "$home/two"
export SLURM_CONF=$home/slurm.conf
cat > "$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
AuthType=auth/munge
AuthInfo=socket=$home/munge.socket,cred_expire=5
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/%n
TmpFS=$home/%n
SlurmctldPidFile=$home/controller.pid
SlurmdPidFile=$home/%n.pid
SlurmctldLogFile=$home/controller.log
SlurmdLogFile=$home/%n.log
NodeName=one NodeHostname=localhost NodeAddr=127.0.0.1 Port=6821 CPUs=8
NodeName=two NodeHostname=localhost NodeAddr=127.0.0.1 Port=6822 CPUs=8
PartitionName=all Nodes=ALL Default=YES State=UP
END

mungekey --create --keyfile "$home/munge.key"
munged --force --key-file "$home/munge.key" --socket "$home/munge.socket" --pid-file "$home/munge.pid" \
    --log-file "$home/munge.log" --seed-file "$home/munge.seed"
slurmctld
slurmd -N one
slurmd -N two
# The two nodes are one host, on which Open MPI's shared memory would clash.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_mpi_yield_when_idle=1

: > slow
job=$(sbatch --parsable --ntasks-per-node=1 --time=2 --signal=USR1@80 --output=job.log "$@")
while squeue --noheader --jobs "$job" | grep -q .; do
    if scontrol show job "$job" | grep -q 'Restarts=[1-9]'; then rm -f slow; fi
    sleep 1
done
scontrol show job "$job"
