import { chownSync, mkdirSync, rmSync } from 'node:fs'
import { decodePackets, encodePacket, type Packet, parseValue } from '../protocol/packets.js'
import { type SourceFile, sourceFileSchema } from '../protocol/schemas.js'
import { toolDefinitions } from './harness/tools/index.js'
import { runProcess } from './processes.js'
import { ACCOUNTS } from './users.js'
import { loadFiles } from './workspace.js'

const FOLDER = '/run/warm-up'

/** Runs what every session starts with, so that V8 compiles it once, before the snapshot, and not in each sandbox. */
export async function warmUp(): Promise<void> {
  mkdirSync(FOLDER)
  chownSync(FOLDER, ACCOUNTS.user.uid, ACCOUNTS.user.gid)
  await loadFiles(FOLDER, sampleFiles())
  rmSync(FOLDER, { recursive: true })
  await runProcess(['/usr/bin/busybox', 'echo', 'warm'], { cwd: '/', timeoutMs: 60_000 })
  toolDefinitions()
}

async function* sampleFiles(): AsyncGenerator<Packet<SourceFile>> {
  async function* bytes(): AsyncGenerator<Buffer> {
    for (let n = 0; n < 1500; n++) yield encodePacket({ path: `${n % 50}/${n}`, mode: 0o100644 }, Buffer.alloc(100))
  }
  for await (const { head, body } of decodePackets(bytes(), { headBytes: 100, bodyBytes: 100 })) {
    yield { head: parseValue(head, sourceFileSchema), body }
  }
}
