# work.sh move|remove DIRECTORY: prints what would be lost with a checkout's commit, or with all of it. Each line has a
# word for the sort of thing, a space, and the thing. It changes nothing.
set -eu
deed=$1

git() { command git -c core.quotePath=false "$@"; }

# unpushed REVISION…: the newest of their commits that nothing shows to be in another repository.
unpushed() {
    fetched=$(git rev-parse --git-path FETCH_HEAD)
    elsewhere=$(cut -f1 "$fetched" 2>/dev/null || true; git for-each-ref --format='%(objectname)' refs/kst)
    commit=$(newest "$@")
    # A tag need not be on any branch. An origin that does not answer vouches for nothing.
    if [ -n "$commit" ]; then
        elsewhere="$elsewhere $(git ls-remote origin 2>/dev/null </dev/null | cut -f1)"
        commit=$(newest "$@")
    fi
    [ -z "$commit" ] || echo "commit $commit${prefix:+ of ${prefix%/}}"
}

newest() {
    for known in $elsewhere; do echo "^$known"; done |
        git rev-list --ignore-missing --stdin --max-count=1 --abbrev-commit "$@" --not --remotes
}

# What is kept in a repository's own directory.
history() {
    if git rev-parse --quiet --verify refs/stash >/dev/null; then echo "stash ${prefix%/}"; fi
    unpushed --exclude=refs/stash --all
    for link in "$(git rev-parse --git-dir)"/worktrees/*/gitdir; do
        if [ -f "$link" ] && read -r tree <"$link" && (cd "${link%/*}" && [ -e "$tree" ]); then
            echo "worktree ${tree%/.git}"
        fi
    done
}

# The working tree in the current directory, and its submodules.
tree() {
    status=$(git status --porcelain --untracked-files=normal --ignored --ignore-submodules=dirty)
    printf '%s\n' "$status" | while IFS= read -r line; do
        case $line in
        '') ;;
        '!!'*) printf '%s\n' "ignored $prefix${line#???}" ;;
        '??'*) printf '%s\n' "untracked $prefix${line#???}" ;;
        *) printf '%s\n' "edited $prefix${line#???}" ;;
        esac
    done
    # `git status` does not look at files that are marked assume-unchanged or skip-worktree.
    git ls-files -v | sed -n 's/^[a-zS] //p' | while IFS= read -r file; do
        if [ -f "$file" ] && [ "$(git hash-object -- "$file")" != "$(git rev-parse ":0:$file")" ]; then
            printf '%s\n' "edited $prefix$file"
        fi
    done
    if [ -d .git ]; then
        history
        # The repositories of submodules, whether or not they are checked out.
        [ ! -d .git/modules ] || find .git/modules -type d -name objects -prune | while IFS= read -r objects; do
            [ -f "${objects%/*}/HEAD" ] || continue
            (export GIT_DIR="${objects%/*}" GIT_WORK_TREE=.; prefix=$prefix${GIT_DIR#.git/modules/}/; history)
        done
    else
        # Its branches and stashes are kept elsewhere.
        unpushed HEAD --not --branches --tags --not
    fi
    git ls-files --stage | sed -n 's/^160000 [^[:space:]]* .[[:space:]]//p' | while IFS= read -r module; do
        if [ -e "$module/.git" ]; then
            (cd "./$module"; prefix=$prefix$module/; tree)
        elif [ ! -d "$module" ] || [ -n "$(ls -A "./$module")" ]; then
            printf '%s\n' "edited $prefix$module"
        fi
    done
}

cd "$2"
prefix=
if [ "$deed" = remove ]; then
    tree
else
    status=$(git status --porcelain --untracked-files=no)
    [ -z "$status" ] || printf '%s\n' "$status" | sed 's/^.../edited /'
    unpushed HEAD --not --branches --tags --not
fi
