import { open } from 'node:fs/promises'

/** Resolves when a file, or the names in a folder, would outlast a power cut. */
export async function flush(path: string): Promise<void> {
  const file = await open(path)
  await file.sync().finally(() => file.close())
}
