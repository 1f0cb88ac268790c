autocmd BufRead,BufNewFile *.kst setfiletype kst
