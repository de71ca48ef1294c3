import { readdirSync, readFileSync } from 'node:fs'

export function readProc(pid: number | string, name: string): string {
  try {
    return readFileSync(`/proc/${pid}/${name}`, 'latin1')
  } catch {
    return ''
  }
}

export const allPids = (): number[] => readdirSync('/proc').map(Number).filter(Number.isInteger)

/** The QEMU processes whose files are under `folder`, which only a test of ours can have started. */
export const qemusUnder = (folder: string): number[] =>
  allPids().filter(
    (pid) => /^[^\0]*qemu-system/.test(readProc(pid, 'cmdline')) && readProc(pid, 'cmdline').includes(folder),
  )

/** The host's processes that make up a sandbox of either backend. */
export const machinesOf = (id: string): number[] => allPids().filter((pid) => readProc(pid, 'cmdline').includes(id))

export const daemonsOf = (home: string): number[] =>
  allPids().filter(
    (pid) =>
      readProc(pid, 'cmdline').endsWith('/daemon.js\0') && readProc(pid, 'environ').includes(`HUTCH_HOME=${home}\0`),
  )

export const childrenOf = (pid: number): number[] =>
  readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean).map(Number)
