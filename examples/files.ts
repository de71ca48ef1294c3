// A folder goes in, is worked on, and comes back.
import { mkdtemp, readFile, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Sandbox } from 'hutch'

const folder = await mkdtemp(join(tmpdir(), 'example-'))
await writeFile(join(folder, 'fruit.txt'), 'pear\napple\n')

await using sandbox = await Sandbox.create()
await sandbox.files.upload(folder, 'work')
await sandbox.commands.run('mkdir out && sort fruit.txt > out/sorted.txt', { cwd: 'work' })
await sandbox.files.download('work/out', join(folder, 'out'))

process.stdout.write(await readFile(join(folder, 'out/sorted.txt'), 'utf8'))
await rm(folder, { recursive: true })
