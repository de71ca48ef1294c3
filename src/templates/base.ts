import { join } from 'node:path'
import { installSystem, SUITE } from './debian.js'
import { diskFromArchive } from './disks.js'
import type { Recipe } from './image-cache.js'

export const TEMPLATE_DISK = 'root.qcow2'
export const TEMPLATE_DISK_MIB = 8192

const PACKAGES = [
  ...[
    'ca-certificates',
    'curl',
    'git',
    'less',
    'make',
    'passwd',
    'patch',
    'procps',
    'ripgrep',
    'sudo',
    'unzip',
    'xz-utils',
  ],
  ...['nodejs', 'npm', 'python-is-python3', 'python3', 'python3-pip', 'python3-venv'],
]

// The last lines take out what the build copied from the host: its name, its resolver, and apt's proxy and logins.
const CUSTOMISE = `
useradd --create-home --uid 1000 --user-group --shell /bin/bash user
printf 'Defaults !fqdn\\nuser ALL=(ALL:ALL) NOPASSWD: ALL\\n' > /etc/sudoers.d/user
chmod 440 /etc/sudoers.d/user
printf '127.0.0.1 localhost\\n::1 localhost\\n' > /etc/hosts
rm -f /etc/hostname /etc/resolv.conf /etc/apt/apt.conf.d/99mmdebstrap /etc/dpkg/dpkg.cfg.d/99mmdebstrap
: > /etc/resolv.conf
find /etc/apt -name '*.list' -exec sed -i 's|://[^/ ]*@|://|' {} +
`

/** The `base` template: Debian with git, Python and Node. */
export const baseRecipe: Recipe = {
  name: 'base',
  title: 'the base template (once, about 2 minutes)',
  inputs: { SUITE, PACKAGES, CUSTOMISE, TEMPLATE_DISK_MIB },
  hasAgent: false,
  async build({ out, scratch }, job) {
    const archive = join(scratch, 'root.tar')
    await installSystem(PACKAGES, CUSTOMISE, archive, job)
    await diskFromArchive(
      archive,
      join(out, TEMPLATE_DISK),
      { sizeMiB: TEMPLATE_DISK_MIB, journal: true, scratch },
      job,
    )
  },
}
