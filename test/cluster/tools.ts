// The programs of a node. They are unpacked and not installed, so that the machine gains no service.
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs'
import { join } from 'node:path'
import { ROOT } from '../../scripts/image/places.js'
import { sha256 } from '../../src/store/blobs.js'
import { hostArchitecture } from '../../src/templates/architecture.js'
import { runProgram } from '../../src/templates/programs.js'

/** Later versions of the kubelet refuse cgroup v1. E2B's client wants a newer Node than Hutch does. */
const CONDA = [...['server', 'node', 'client'].map((part) => `kubernetes-${part}=1.34.3`), 'nodejs=24']

const DEBIAN = [
  ...['containerd', 'runc', 'containernetworking-plugins', 'etcd-server'],
  ...['busybox-static', 'iproute2', 'nftables', 'openssl'],
]

/** Returns the variables by which they are found. */
export async function fetchTools(): Promise<Record<string, string>> {
  const folder = join(ROOT, `node_modules/.cache/kubernetes-${sha256(`${[CONDA, DEBIAN]}`).slice(0, 8)}`)
  const [conda, debian, archives, done] = ['conda', 'debian', 'archives', 'done'].map((name) => join(folder, name))
  if (!existsSync(done)) {
    console.error('▸ Fetching Kubernetes, containerd and etcd')
    rmSync(folder, { recursive: true, force: true })
    mkdirSync(join(archives, 'partial'), { recursive: true })
    await runProgram('micromamba', ['create', '-qy', '-p', conda, '--override-channels', '-c', 'conda-forge', ...CONDA])
    const download = ['--yes', '--download-only', '--reinstall', '--no-install-recommends']
    const places = ['-o', `Dir::Cache::archives=${archives}`, '-o', 'Debug::NoLocking=true']
    await runProgram('apt-get', ['install', ...download, ...places, ...DEBIAN])
    for (const name of readdirSync(archives))
      if (name.endsWith('.deb')) await runProgram('dpkg-deb', ['--extract', join(archives, name), debian])
    rmSync(archives, { recursive: true })
    writeFileSync(done, '')
  }
  const under = (root: string, paths: string[]): string[] => paths.map((path) => join(root, path))
  const programs = ['usr/sbin', 'usr/bin', 'sbin', 'bin']
  const libraries = `lib/${hostArchitecture().cpu}-linux-gnu`
  return {
    PATH: [join(conda, 'bin'), ...under(debian, programs), ...under('/', programs)].join(':'),
    LD_LIBRARY_PATH: under(debian, [libraries, `usr/${libraries}`]).join(':'),
    CNI_PATH: join(debian, 'usr/lib/cni'),
  }
}
