// Running commands, and talking to one while it runs.
import { Sandbox } from 'hutch'

await using sandbox = await Sandbox.create({ envs: { GREETING: 'Hello' } })

const { exitCode, stdout } = await sandbox.commands.run('echo "$GREETING from $(id -un)"')
console.log(exitCode, stdout.trim())

const shout = await sandbox.commands.start('tr a-z A-Z')
await shout.stdin.end('quiet words\n')
for await (const text of shout.stdout) process.stdout.write(text)
