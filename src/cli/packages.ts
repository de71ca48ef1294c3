import { spawnSync } from 'node:child_process'
import { HutchError } from '../protocol/errors.js'
import { canAsk, confirm, say } from './terminal.js'

export const has = (program: string): boolean => spawnSync('sh', ['-c', 'command -v "$0"', program]).status === 0

/** Installs Debian packages: directly as root, with sudo after asking, and otherwise throws with the command to run. */
export async function installPackages(packages: string[]): Promise<void> {
  if (packages.length === 0) return
  const install = ['apt-get', 'install', '--yes', '--no-install-recommends', ...packages]
  const missing = (hint: string): HutchError =>
    new HutchError('missing_dependency', `These system packages are missing: ${packages.join(', ')}.`, hint)
  if (!has('apt-get')) throw missing("Those are Debian's names. Install their equivalents with your package manager.")

  const isRoot = process.getuid?.() === 0
  const sudo = !isRoot && has('sudo') ? 'sudo ' : ''
  const command = `${sudo}apt-get update && ${sudo}${install.join(' ')}`
  if (!isRoot) {
    if (sudo && canAsk()) say(`Hutch needs some system packages:\n  ${command}`)
    if (!sudo || !(await confirm('Run that now?'))) throw missing(`Run${sudo ? '' : ' as root'}: ${command}`)
  }

  say(`Installing ${packages.join(', ')}`)
  const run = (args: string[]): number | null => {
    const words = ['DEBIAN_FRONTEND=noninteractive', ...args, '--quiet']
    return spawnSync(isRoot ? 'env' : 'sudo', isRoot ? words : ['env', ...words], { stdio: ['ignore', 2, 2] }).status
  }
  // This fails if any one source does, which need not be a source that matters here.
  run(['apt-get', 'update'])
  if (run(install) !== 0) throw missing(`Installing them failed, for the reason above. Mend that and run: ${command}`)
}
