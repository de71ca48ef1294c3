// One real Kubernetes node, control plane included. It must run under isolate.sh.
import { randomBytes } from 'node:crypto'
import { mkdirSync, writeFileSync } from 'node:fs'
import { resolve } from 'node:path'
import { loadPauseImage, PAUSE_IMAGE } from './images.js'
import { eventually, kubectl, run, serve } from './programs.js'

export const NODE = 'node'

// The node's network has no way out, so these clash with nothing.
const ADDRESS = '10.200.0.1'
const PODS = '10.201.0.0/24'
const SERVICES = '10.202.0.0/24'
const API_SERVICE = '10.202.0.1'

const [KEY, CERTIFICATE, KUBECONFIG] = ['key.pem', 'certificate.pem', 'kubeconfig'].map((name) => resolve(name))

export async function startNode(): Promise<void> {
  await makeNetwork()
  await Promise.all([startControlPlane(), startRuntime()])
  startKubelet()
  serve('kube-proxy', {
    kubeconfig: KUBECONFIG,
    'proxy-mode': 'nftables',
    'cluster-cidr': PODS,
    // Any other value sets the size of a table that the whole machine shares.
    'conntrack-max-per-core': 0,
    'oom-score-adj': 0,
  })
  await eventually(() => kubectl('wait', '--for=condition=Ready', `node/${NODE}`))
}

function file(name: string, content: string | object): string {
  writeFileSync(name, typeof content === 'string' ? content : JSON.stringify(content))
  return resolve(name)
}

async function makeNetwork(): Promise<void> {
  await run('hostname', [NODE])
  const commands = [
    'link set lo up',
    'link add eth0 type veth peer name nowhere',
    `address add ${ADDRESS}/24 dev eth0`,
    'link set eth0 up',
    'link set nowhere up',
    // A packet for a Service needs some route before it is rewritten.
    'route add default dev eth0',
  ]
  await run('ip', ['-batch', '-'], commands.join('\n'))
}

async function startControlPlane(): Promise<void> {
  await run('openssl', [
    ...['req', '-x509', '-newkey', 'rsa:2048', '-nodes', '-days', '1', '-subj', '/CN=kubernetes'],
    ...['-addext', `subjectAltName=IP:${ADDRESS},IP:${API_SERVICE}`, '-keyout', KEY, '-out', CERTIFICATE],
  ])
  const token = randomBytes(16).toString('hex')
  process.env.KUBECONFIG = file(KUBECONFIG, {
    ...{ apiVersion: 'v1', kind: 'Config', 'current-context': 'test' },
    clusters: [{ name: 'test', cluster: { server: `https://${ADDRESS}:6443`, 'certificate-authority': CERTIFICATE } }],
    users: [{ name: 'test', user: { token } }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace: 'hutch' } }],
  })
  serve('etcd', { 'data-dir': '/var/lib/etcd' })
  serve('kube-apiserver', {
    'etcd-servers': 'http://127.0.0.1:2379',
    'advertise-address': ADDRESS,
    'service-cluster-ip-range': SERVICES,
    'tls-cert-file': CERTIFICATE,
    'tls-private-key-file': KEY,
    'token-auth-file': file('tokens.csv', `${token},admin,admin,system:masters\n`),
    'authorization-mode': 'RBAC',
    'service-account-issuer': `https://${API_SERVICE}`,
    'service-account-key-file': CERTIFICATE,
    'service-account-signing-key-file': KEY,
    'kubelet-preferred-address-types': 'InternalIP',
  })
  await eventually(() => kubectl('get', '--raw', '/readyz'))
  const alone = { kubeconfig: KUBECONFIG, 'leader-elect': false, 'secure-port': 0 }
  serve('kube-scheduler', alone)
  serve('kube-controller-manager', {
    ...alone,
    'root-ca-file': CERTIFICATE,
    'service-account-private-key-file': KEY,
    'flex-volume-plugin-dir': '/var/lib/volume-plugins',
  })
}

async function startRuntime(): Promise<void> {
  mkdirSync('cni')
  const ipam = { type: 'host-local', subnet: PODS, routes: [{ dst: '0.0.0.0/0' }] }
  const bridge = { type: 'bridge', bridge: 'pods', isGateway: true, ipMasq: false, ipam }
  file('cni/pods.conflist', { cniVersion: '1.0.0', name: 'pods', plugins: [bridge] })
  const config = `version = 2
    disabled_plugins = ["io.containerd.internal.v1.opt", "io.containerd.snapshotter.v1.aufs"]
    [plugins."io.containerd.grpc.v1.cri"]
    sandbox_image = "${PAUSE_IMAGE}"
    restrict_oom_score_adj = true
    disable_apparmor = true
    disable_hugetlb_controller = true
    cni = { bin_dir = "${process.env.CNI_PATH}", conf_dir = "${resolve('cni')}" }`
  serve('containerd', { config: file('containerd.toml', config) })
  await eventually(() => run('ctr', ['version']))
  await loadPauseImage()
}

function startKubelet(): void {
  const config = {
    ...{ apiVersion: 'kubelet.config.k8s.io/v1beta1', kind: 'KubeletConfiguration' },
    authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
    authorization: { mode: 'AlwaysAllow' },
    cgroupDriver: 'cgroupfs',
    failSwapOn: false,
    makeIPTablesUtilChains: false,
    oomScoreAdj: 0,
    resolvConf: '',
    volumePluginDir: '/var/lib/volume-plugins',
    // It shares its disk, and an image that it let go of could not be pulled again.
    evictionHard: { 'nodefs.available': '1Gi' },
    imageGCHighThresholdPercent: 100,
  }
  serve('kubelet', { config: file('kubelet.json', config), kubeconfig: KUBECONFIG, 'node-ip': ADDRESS })
}
