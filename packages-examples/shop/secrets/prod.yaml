cache:
    password: ENC[AES256_GCM,data:gq6vaL4a5HUHCkg=,iv:WtWXWp3Fv90gpWw3OikJUYHpEGeofyUJtBBrZ/HOgtI=,tag:rq1SCAryMXlmNyDWaauNTg==,type:str]
sops:
    age:
        - enc: |
            -----BEGIN AGE ENCRYPTED FILE-----
            YWdlLWVuY3J5cHRpb24ub3JnL3YxCi0+IFgyNTUxOSBGY2JLamw2UGxkWmhNdkc3
            amN2aFE2LzZLT0pLN3JLSWRZQXpRTDJIY1ZVCnJFamx4Kzd1MmU0TUl5OGh6V2Nu
            TkdxZWcwWmYzVE53MnNIMVZzSW1iZUEKLS0tIHhnbVo4UDBpTllOdzFoNHhZYVhv
            YXM3VXo5cU5sd0lTZVZoTTQ3akphL0EKJTuU/Z89pYYQx2RFui76bvQSkmEIniAq
            SehxJ6Wm4zTgmQ0PehlVSvsVa3SdAQH5wNO4NhcKwA35tselZU13ZA==
            -----END AGE ENCRYPTED FILE-----
          recipient: age1vj9lzspmn2a8wp475srdvt72hkwm7tu3e4eafgdhvjg4ew2h337qeagrg3
    lastmodified: "2027-01-02T07:45:17Z"
    mac: ENC[AES256_GCM,data:lg63Gq/8JbfUg6FfkLSBPNB31aRDKsOSXmWIhKWnWeVoaQR+qZAQlLosNF04g6FTSRoRLzsk79zWWxPCHYU7rRoHFeaBa9FXuUZup048cQZlcAl+v6xNQ0PYtscIkOyEycSCR5ccBa+s93LYMRrGSXT/guO4k4kzn75Ie8uEVns=,iv:lnqlmn8uexeAI9vmRI6dVzUP/J6h0R1pPGuUUKi52/4=,tag:ruGSWM2iu5g7l3P8/OqYrA==,type:str]
    unencrypted_suffix: _unencrypted
    version: 3.13.1
