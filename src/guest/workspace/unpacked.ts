// The workspace as plain files, for a guest that may mount nothing.
import * as fs from 'node:fs'
import { dirname } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { decodePackets, type Packet } from '../../protocol/packets.js'
import { PartFile } from '../../protocol/part-file.js'
import type { GuestContext } from '../../protocol/schemas.js'
import {
  type ArchivedFile,
  ancestorsOf,
  MODES,
  modeOf,
  SOURCE_CONTEXT_FILE,
  WORKSPACE,
} from '../../protocol/workspace.js'
import { asUser } from '../users.js'
import { readSynced } from './synced.js'
import { type Opening, SETTLE_MS, STATE, stampOf, type Workspace } from './workspace.js'

const RECORD = `${STATE}/source.json`

interface SourceRecord {
  context: GuestContext
  stamps: [path: string, stamp: string][]
}

/** Unpacks the archive at the first start, and finds it unpacked at every later one. */
export async function unpackSource(archive: string, { replaces }: Opening): Promise<Workspace> {
  if (replaces) removeSource()
  if (!fs.existsSync(RECORD)) await unpack(archive)
  const { context, stamps } = readRecord()
  return {
    context: readSynced()?.context ?? context,
    // Its files are the host's as soon as they are written.
    async flush() {},
    survey: () => ({ isUntouched: () => false, sourcePaths: stamps.map(([path]) => path), stamps }),
  }
}

const readRecord = (): SourceRecord => JSON.parse(fs.readFileSync(RECORD, 'utf8'))

function removeSource(): void {
  const paths = readRecord().stamps.map(([path]) => path)
  asUser('user', () => {
    for (const path of ['.git', ...paths]) fs.rmSync(`${WORKSPACE}/${path}`, { recursive: true, force: true })
    for (const folder of [...new Set(paths.flatMap(ancestorsOf))].sort().reverse()) {
      const full = `${WORKSPACE}/${folder}`
      if (fs.existsSync(full) && fs.readdirSync(full).length === 0) fs.rmdirSync(full)
    }
  })
  fs.rmSync(RECORD)
}

async function unpack(archive: string): Promise<void> {
  const stamps: SourceRecord['stamps'] = []
  const files = decodePackets(fs.createReadStream(archive), { headBytes: Infinity, bodyBytes: Infinity })
  for await (const { head, body } of files as AsyncIterable<Packet<ArchivedFile>>) {
    const stat = asUser('user', () => create(head, body))
    if (!head.path.startsWith('.git/')) stamps.push([head.path, stampOf(stat, false)])
  }
  await sleep(SETTLE_MS)

  const context = JSON.parse(fs.readFileSync(`${WORKSPACE}/${SOURCE_CONTEXT_FILE}`, 'utf8'))
  fs.mkdirSync(STATE, { recursive: true, mode: 0o700 })
  using record = new PartFile(RECORD, 0o600)
  record.write(Buffer.from(JSON.stringify({ context, stamps })))
  record.commit()
}

function create({ path, mode, mtime }: ArchivedFile, bytes: Buffer): fs.Stats {
  const full = `${WORKSPACE}/${path}`
  fs.mkdirSync(dirname(full), { recursive: true })
  // A template or a set-up command may have left something here.
  if (fs.lstatSync(full, { throwIfNoEntry: false })) fs.rmSync(full, { recursive: true })
  if (modeOf(mode) === MODES.symlink) fs.symlinkSync(bytes, full)
  else {
    fs.writeFileSync(full, bytes, { flag: 'wx' })
    fs.chmodSync(full, mode & 0o777)
  }
  fs.lutimesSync(full, mtime, mtime)
  return fs.lstatSync(full)
}
