// What a disk remembers of its last sync. It is on the disk so that a checkpoint takes it along.
import { existsSync, readFileSync } from 'node:fs'
import { PartFile } from '../../protocol/part-file.js'
import type { GuestContext } from '../../protocol/schemas.js'
import { STATE } from './workspace.js'

const RECORD = `${STATE}/synced.json`

interface Synced {
  id: string
  context: GuestContext
}

export const readSynced = (): Synced | undefined =>
  existsSync(RECORD) ? JSON.parse(readFileSync(RECORD, 'utf8')) : undefined

/** Writes the record aside, so that a full disk is met before the workspace is changed. */
export function prepareSynced(synced: Synced): PartFile {
  const record = new PartFile(RECORD, 0o600)
  try {
    record.write(Buffer.from(JSON.stringify(synced)))
    return record
  } catch (error) {
    record[Symbol.dispose]()
    throw error
  }
}
