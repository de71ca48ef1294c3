import { readFileSync } from 'node:fs'
import { userInfo } from 'node:os'
import { HutchError } from '../protocol/errors.js'
import { hostArchitecture } from './architecture.js'
import type { Job } from './image-cache.js'
import { findProgram, type Requirement, requireProgram, runProgram } from './programs.js'

export const SUITE = 'trixie'

const MMDEBSTRAP = { program: 'mmdebstrap', package: 'mmdebstrap' }
const KEYRING = { program: '/usr/share/keyrings/debian-archive-keyring.gpg', package: 'debian-archive-keyring' }
const INTO_ARCHIVE = [
  '--mode=unshare',
  '--format=tar',
  ...['doc', 'man', 'info', 'locale'].map((folder) => `--dpkgopt=path-exclude=/usr/share/${folder}/*`),
  '--dpkgopt=path-include=/usr/share/doc/*/copyright',
  '--dpkgopt=force-unsafe-io',
]

const isRoot = (): boolean => process.getuid?.() === 0

export function debianRequirements(): Requirement[] {
  return [MMDEBSTRAP, KEYRING, ...(isRoot() ? [] : [{ program: 'newuidmap', package: 'uidmap' }])]
}

/** Unpacks packages and their dependencies into the folder `target`. No script of theirs runs. */
export function extractPackages(packages: string[], target: string, job: Job): Promise<void> {
  const options = ['--variant=extract', '--mode=chrootless', '--skip=check/chrootless']
  return mmdebstrap([...options, `--include=${packages}`], target, job)
}

/** Installs a Debian system into the tar archive `target`, in namespaces of its own. `script` runs in it last. */
export function installSystem(packages: string[], script: string, target: string, job: Job): Promise<void> {
  if (!isRoot()) requireSubordinateIds()
  const options = [
    '--variant=apt',
    ...INTO_ARCHIVE,
    ...(packages.length > 0 ? [`--include=${packages}`] : []),
    lastly(script),
  ]
  return mmdebstrap(options, target, job)
}

/** The same, on top of the system in the archive `system`. What it has in /etc for its network and apt is put back. */
export function extendSystem(
  system: string,
  packages: string[],
  script: string,
  target: string,
  job: Job,
): Promise<void> {
  if (!isRoot()) requireSubordinateIds()
  const options = [
    '--variant=custom',
    ...INTO_ARCHIVE,
    `--setup-hook=mkdir "$1/.host"; cp -a "$1/etc/." "$1/.host"`,
    // The hook tar-in dies of SIGPIPE whenever tar leaves before the archive's padding has been sent.
    `--setup-hook=upload ${quoted(system)} /.system.tar`,
    `--setup-hook=cd "$1"; tar -xpf .system.tar --numeric-owner --xattrs --xattrs-include='*' --exclude='./dev/*'`,
    `--setup-hook=cd "$1"; tar -cf .own.tar etc/apt etc/resolv.conf; cp -a .host/. etc; rm -rf .host .system.tar`,
    lastly(`apt-get update; apt-get install -y ${packages.join(' ')}; ${script}`),
    lastly('rm -rf /etc/apt /etc/hostname /etc/dpkg/dpkg.cfg.d/99mmdebstrap; tar -xf /.own.tar -C /; rm /.own.tar'),
  ]
  return mmdebstrap(options, target, job)
}

const quoted = (text: string): string => `'${text.replaceAll("'", `'\\''`)}'`
const lastly = (script: string): string => `--customize-hook=chroot "$1" sh -ec ${quoted(script)}`

async function mmdebstrap(options: string[], target: string, { signal, onProgress }: Job): Promise<void> {
  const args = [
    ...options,
    '--verbose',
    `--architectures=${hostArchitecture().debian}`,
    `--keyring=${requireProgram(KEYRING)}`,
    '--aptopt=Acquire::Retries "3"',
    ...(await hostAptOptions()).map((option) => `--aptopt=${option}`),
    SUITE,
    target,
    ...(await sources()),
  ]
  await runProgram(requireProgram(MMDEBSTRAP), args, {
    signal,
    onLine(line) {
      const [, text] = /^Get:\d+ \S+ \S+ \S+ (\S+ .*)/.exec(line) ?? []
      if (text) onProgress({ level: 'detail', text: `Fetching ${text}` })
      else if (/^(Unpacking|Setting up) /.test(line)) onProgress({ level: 'detail', text: line })
      else if (/^I: (downloading|extracting|installing|creating)/.test(line)) {
        onProgress({ level: 'step', text: `  ${line.slice(3).replace(/\.+$/, '')}` })
      }
    },
  })
}

/** The Debian mirrors that the host's apt uses. With none, as on Ubuntu, mmdebstrap takes its own defaults. */
async function sources(): Promise<string[]> {
  const mirror = process.env.HUTCH_DEBIAN_MIRROR
  if (mirror) return [`deb ${mirror} ${SUITE} main`]
  const targets = await askApt('apt-get', ['indextargets', '--format', '$(LABEL) $(REPO_URI)'])
  const [main, security] = ['Debian', 'Debian-Security'].map((label) =>
    targets.find((line) => line.startsWith(`${label} http`))?.slice(label.length + 1),
  )
  if (!main) return []
  return [`deb ${main} ${SUITE} main`, ...(security ? [`deb ${security} ${SUITE}-security main`] : [])]
}

/** What a guest's apt needs to know in order to use those mirrors. The host's proxy is not for it to know. */
export async function aptForGuests(): Promise<{ mirrors: string[]; options: string[] }> {
  const [lines, options] = await Promise.all([sources(), hostAptOptions()])
  return {
    mirrors: lines.map((line) => line.split(' ')[1] ?? ''),
    options: options.filter((line) => /^Acquire::Check-/i.test(line)),
  }
}

/** How the host's apt reaches those mirrors. */
async function hostAptOptions(): Promise<string[]> {
  const settings = await askApt('apt-config', ['dump'])
  return settings.filter((line) => /^Acquire::(https?::Proxy\S*|Check-Valid-Until|Check-Date) /i.test(line))
}

async function askApt(program: string, args: string[]): Promise<string[]> {
  const path = findProgram(program)
  return path ? (await runProgram(path, args)).split('\n') : []
}

function requireSubordinateIds(): void {
  const { username } = userInfo()
  const listed = (file: string): boolean =>
    findProgram(file) !== undefined && `\n${readFileSync(file, 'utf8')}`.includes(`\n${username}:`)
  if (listed('/etc/subuid') && listed('/etc/subgid')) return
  throw new HutchError(
    'missing_dependency',
    `Building the image without root needs subordinate ids, and ${username} has none in /etc/subuid and /etc/subgid.`,
    `Run: sudo usermod --add-subuids 1000000-1065535 --add-subgids 1000000-1065535 ${username}`,
  )
}
