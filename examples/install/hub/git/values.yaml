repo: https://git.example.com/fleet.git
branch: live
gitSecret: git-login
