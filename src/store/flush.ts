import { closeSync, fsyncSync, openSync } from 'node:fs'
import { open } from 'node:fs/promises'
import { dirname } from 'node:path'
import { PartFile } from '../protocol/part-file.js'

/** Resolves when a file, or the names in a folder, would outlast a power cut. */
export async function flush(path: string): Promise<void> {
  const file = await open(path)
  await file.sync().finally(() => file.close())
}

/** For a few bytes, in the middle of steps that nothing may come between. */
export function flushSync(path: string): void {
  const fd = openSync(path, 'r')
  try {
    fsyncSync(fd)
  } finally {
    closeSync(fd)
  }
}

/** Replaces a small file in one step that outlasts a power cut, for its owner's eyes only. */
export function writePrivate(path: string, text: string): void {
  using file = new PartFile(path, 0o600)
  file.write(Buffer.from(text))
  fsyncSync(file.fd)
  file.commit()
  flushSync(dirname(path))
}
