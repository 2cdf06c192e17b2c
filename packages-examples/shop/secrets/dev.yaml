cache:
    password: ENC[AES256_GCM,data:Wn22a7MABKc5Lw==,iv:WONyZ/KCnh9U/Vm7Rukh2os2xZdHk4lbdtdvJEchsgo=,tag:WT/2tl6WMAZJ93j/4hu17g==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBvMWozUUlNVGF1UElZcFhn
            VE9iWDRVSmY2RTBVbXM1cU5IZVc2S3JyQWp3CmxWeXZiRW5uV0lpeTMwVkhhcnk5
            eHl1NkEwcVpTTUdVMjNjd3ByV1QxNFUKLS0tIEZHL2lvcEtXNW5rVFlVSE9oQVIw
            aE04QUV6VGhmMjR5bGRncnEvZ0F5WVEKQ9PxZqrhsCTGGlWh1mNDjl4fJyqFVEBJ
            /XMhtiYWNVodaC/BFvyd/eL2data3ziksuQYF0xqBBCgzPotJ0rKbg==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1vj9lzspmn2a8wp475srdvt72hkwm7tu3e4eafgdhvjg4ew2h337qeagrg3
    lastmodified: "2027-01-02T07:45:17Z"
    mac: ENC[AES256_GCM,data:h2RNXoLmSuIfdPlfsS3l9fBkqNrrNxPB/2F6uCu+lvuIFsoRZJBD88M/cu3odxJhdpR1ST5gfJCgXe/2pDaRt7TKJ6k4Wxjf7d+RFPRwS5T6676XvF7a2xt0TA+vPU+g7ZtGcI20L9Rij3qneZ1U0dw+nLXFRUrL/zoys7fjY/Q=,iv:dznIs4h24P1zVBOBNEvFgJMTAlmAC77LkBVlyLBlZ4I=,tag:MAqAfgqFS480NouWsXTwpQ==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
