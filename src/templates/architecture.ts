import { HutchError } from '../protocol/errors.js'

const ARCHITECTURES = {
  x64: { debian: 'amd64', cpu: 'x86_64', loader: 'ld-linux-x86-64.so.2', koffi: 'linux_x64' },
  arm64: { debian: 'arm64', cpu: 'aarch64', loader: 'ld-linux-aarch64.so.1', koffi: 'linux_arm64' },
} as const

export type Architecture = (typeof ARCHITECTURES)[keyof typeof ARCHITECTURES]

/** A guest has the architecture of its host. */
export function hostArchitecture(): Architecture {
  if (process.arch === 'x64' || process.arch === 'arm64') return ARCHITECTURES[process.arch]
  throw new HutchError('unsupported', `Hutch does not run on ${process.arch}.`, 'Use an x86-64 or arm64 host.')
}
