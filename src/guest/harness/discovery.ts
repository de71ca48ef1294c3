// Looks for files that need not be there, as `user`. What cannot be read counts as missing, and never fails a turn.
import { existsSync, readdirSync, readSync } from 'node:fs'
import { openToRead } from '../files/contents.js'
import { asUser } from '../users.js'
import { decodeText } from './text.js'

export interface Head {
  path: string
  text: string
  isCut: boolean
}

export function namesIn(folder: string): string[] {
  try {
    return existsSync(folder) ? asUser('user', () => readdirSync(folder)).sort() : []
  } catch {
    return []
  }
}

/** The start of the first file of `folder` that has one of the `wanted` names, in any letter case, and some text. */
export function findText(folder: string, wanted: string[], maxBytes: number): Head | undefined {
  const names = namesIn(folder)
  for (const name of wanted.flatMap((lower) => names.filter((name) => name.toLowerCase() === lower))) {
    const path = `${folder}/${name}`
    try {
      using file = openToRead({ path, user: 'user' })
      const bytes = Buffer.allocUnsafe(maxBytes + 1)
      const length = readSync(file.fd, bytes)
      const text = decodeText(bytes.subarray(0, Math.min(length, maxBytes)))?.trim()
      if (text) return { path, text, isCut: length > maxBytes }
    } catch {
      // A broken link or a folder of that name. The next candidate may serve.
    }
  }
  return undefined
}
