vm: { confine: false }
pool: { size: 0 }
sandbox: { memoryMiB: 512 }
