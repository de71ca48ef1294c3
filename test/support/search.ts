// Looking for planted strings wherever a guest could have left them.
import * as fs from 'node:fs'
import { join } from 'node:path'
import { expect } from 'vitest'
import { readProc } from './processes.js'

/** Which of `needles` are in these ranges of a file, as UTF-8 or as the UTF-16 that V8 may use. */
function findIn(path: string, needles: string[], ranges = [[0, fs.statSync(path).size]]): string[] {
  const found = new Set<string>()
  const fd = fs.openSync(path, 'r')
  const window = Buffer.alloc(16 * 1024 * 1024)
  for (const [start, end] of ranges) {
    for (let at = start; at < end; at += window.length - 1024) {
      const bytes = window.subarray(0, fs.readSync(fd, window, 0, Math.min(window.length, end - at), at))
      for (const needle of needles)
        if (bytes.includes(needle) || bytes.includes(needle, 0, 'utf16le')) found.add(needle)
    }
  }
  fs.closeSync(fd)
  return [...found]
}

/** In all the memory of a VM of the usual size. */
export function findInGuest(qemu: number, needles: string[]): string[] {
  const guestRam = [...readProc(qemu, 'maps').matchAll(/^(\w+)-(\w+) rw.*\/(?:memory|memfd:guest)/gm)].map(
    ([, ...range]) => range.map((hex) => Number.parseInt(hex, 16)),
  )
  expect(guestRam.reduce((sum, [start, end]) => sum + end - start, 0)).toBe(1024 * 1024 * 1024)
  return findIn(`/proc/${qemu}/mem`, needles, guestRam)
}

/** For each file of a home. */
export function findInHome(folder: string, needles: string[]): Record<string, string[]> {
  const files = fs
    .readdirSync(folder, { recursive: true })
    .filter((name) => fs.statSync(join(folder, name)).isFile())
    // These three are where the owner keeps them.
    .filter((name) => !['config.yaml', 'credentials.json', 'authority.pem'].includes(name))
  return Object.fromEntries(files.map((name) => [name, findIn(join(folder, name), needles)]))
}
